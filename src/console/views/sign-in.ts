import { hasToken, setToken } from "../api.js";
import type { Failure } from "../api.js";
import { h } from "../dom.js";
import type { Sketch } from "../dom.js";
import { logo } from "./header.js";
import { notice, onSubmit } from "./parts.js";

export function signIn({ code, message }: Failure, restart: () => void): Sketch {
  const submit = onSubmit(({ token }) => {
    setToken(token);
    restart();
  });
  return h(
    "main.splash",
    {},
    h(
      "form.card.sign-in",
      { on: { submit } },
      logo(),
      h("h1", {}, "Sign in to hopmq"),
      h(
        "p",
        {},
        "This console needs an administrator's token, from ",
        h("code", {}, "hopmq token issue NAME"),
        ".",
      ),
      (hasToken() || code !== "BAD_TOKEN") && notice(message),
      h(
        "label",
        {},
        "Token",
        h("input", { name: "token", type: "password", autocomplete: "off", required: true, autofocus: true }),
      ),
      h("button.primary", {}, "Sign in"),
    ),
  );
}
