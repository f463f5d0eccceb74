# Untried: this has never been built or run. Build it in a directory that holds one tarball from "npm pack".
FROM node:22-bookworm-slim

COPY hopmq-*.tgz /tmp/hopmq.tgz
RUN npm install --global /tmp/hopmq.tgz \
  && npm cache clean --force \
  && rm /tmp/hopmq.tgz \
  && install -d -o node -g node -m 700 /var/lib/hopmq

USER node
ENV HOPMQ_TOPOLOGY=/etc/hopmq/hopmq.yaml
# A node's directory is data/NODE, so "serve NODE" and "doctor NODE" both find it in the volume.
WORKDIR /var/lib/hopmq
VOLUME /var/lib/hopmq
EXPOSE 7400

ENTRYPOINT ["hopmq"]
CMD ["--help"]
