import type { ReactNode } from "react";

import { CopyButton } from "./Button";
import { Input } from "./Form";
import { capital } from "./words";

/** A token or the like, which the server does not keep. */
export function ShownOnce({ what, text, children }: { what: string; text: string; children: ReactNode }) {
  return (
    <>
      <p>Copy it now: it is shown only this once. {children}</p>
      <div className="row">
        <Input
          className="input mono grow"
          aria-label={capital(what)}
          value={text}
          readOnly
          onFocus={(event) => event.target.select()}
        />
        <CopyButton text={text} what={what} />
      </div>
    </>
  );
}
