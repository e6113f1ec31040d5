import "./Page.css";

import type { ReactNode } from "react";

interface PageProps {
  title: string;
  /** Above the title: links to what it belongs to. */
  trail?: ReactNode;
  /** Beside the title. */
  badge?: ReactNode;
  about?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Page({ title, trail, badge, about, actions, children }: PageProps) {
  return (
    <div className="page stack">
      <title>{`${title} · Rota`}</title>
      <header>
        <div className="grow">
          {trail && <div className="trail">{trail}</div>}
          <div className="row">
            <h1>{title}</h1>
            {badge}
          </div>
          {about && <div className="about">{about}</div>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

/** `isFlush` is for a table or the like, which reaches to the edges. */
export function Card({
  title,
  actions,
  isFlush,
  children,
}: {
  title: string;
  actions?: ReactNode;
  isFlush?: boolean;
  children: ReactNode;
}) {
  return (
    <section className="card">
      <header>
        <h2 className="grow clip">{title}</h2>
        {actions}
      </header>
      {isFlush ? children : <div className="padded">{children}</div>}
    </section>
  );
}

/** Names and their values. Those with none are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([name, fact]) =>
          (fact || fact === 0) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{fact}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** Text as it was written. */
export function Code({ label, children }: { label: string; children: ReactNode }) {
  return (
    <pre className="code" role="region" aria-label={label} tabIndex={0}>
      {children}
    </pre>
  );
}
