import "./Button.css";

import { Check, Copy, LoaderCircle, type LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, useState } from "react";
import { Link } from "wouter";

import { toast } from "./Toasts";

interface Look {
  tone?: "primary" | "danger" | "quiet";
  Icon?: LucideIcon;
}

export function Button({
  tone,
  Icon,
  isBusy,
  disabled,
  onClick,
  children,
  ...rest
}: Look & { isBusy?: boolean } & ComponentProps<"button">) {
  // With the `disabled` attribute, it would lose the keyboard's focus.
  const isOff = isBusy || disabled;
  return (
    <button
      type="button"
      className={`button ${tone ?? ""}`}
      {...rest}
      aria-disabled={isOff || undefined}
      onClick={isOff ? (event) => event.preventDefault() : onClick}
    >
      {isBusy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function ButtonLink({ tone, Icon, href, children }: Look & { href: string; children: ReactNode }) {
  return (
    <Link href={href} className={`button ${tone ?? ""}`}>
      {Icon && <Icon />}
      {children}
    </Link>
  );
}

export function IconButton({
  label,
  ...rest
}: { Icon: LucideIcon; label: string } & ComponentProps<"button">) {
  return <Button className="button quiet square" aria-label={label} title={label} {...rest} />;
}

/** `what` finishes the label "Copy …". */
export function CopyButton({ text, what }: { text: string; what: string }) {
  const [isCopied, setCopied] = useState(false);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(true);
    } catch {
      toast("the browser does not let this page copy; select the text instead", "bad");
    }
  };
  return (
    <IconButton
      Icon={isCopied ? Check : Copy}
      label={`Copy ${what}`}
      onClick={copy}
      onBlur={() => setCopied(false)}
    />
  );
}
