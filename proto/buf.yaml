version: v2
lint:
  use: [STANDARD, COMMENT_SERVICE, COMMENT_RPC]
  except:
    # Both ends of a link send the same frame, whichever of them dialled.
    - RPC_REQUEST_RESPONSE_UNIQUE
  # The standard fixes the names in these.
  ignore: [grpc]
  ignore_only:
    RPC_REQUEST_STANDARD_NAME: [hopmq/v1/link.proto]
    RPC_RESPONSE_STANDARD_NAME: [hopmq/v1/link.proto]
breaking:
  use: [FILE]
