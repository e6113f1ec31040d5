// xterm.js writes styles in two ways that the content security policy refuses.

import { styleNonce } from "@/ui/theme";

/** Its style elements get the nonce. */
export const documentOverride = new Proxy(document, {
  get(_, key) {
    if (key === "createElement")
      return (tag: string) =>
        Object.assign(document.createElement(tag), tag === "style" && { nonce: styleNonce });
    const member = Reflect.get(document, key);
    return typeof member === "function" ? member.bind(document) : member;
  },
});

/** Its spans get their colours through the object model, and not as an attribute. */
HTMLSpanElement.prototype.setAttribute = function (name, value) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};
