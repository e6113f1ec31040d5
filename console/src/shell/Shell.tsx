import "./shell.css";

import { Compass, LogOut, Moon, Plus, Sun } from "lucide-react";
import { Suspense } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";

import { api, token } from "@/api/client";
import { useMe } from "@/api/me";
import JobPage from "@/pages/job/JobPage";
import { ButtonLink, IconButton } from "@/ui/Button";
import { Page } from "@/ui/Page";
import { Empty, Loading } from "@/ui/States";
import { toggleTheme, useTheme } from "@/ui/theme";

import { Boundary } from "./Boundary";
import logo from "./logo.svg";
import { useSections } from "./sections";

export function Shell({ isConnected }: { isConnected: boolean }) {
  const me = useMe();
  const sections = useSections();
  const [here] = useLocation();
  return (
    <div className="shell">
      <a className="skip" href="#main">
        Skip to the page
      </a>
      <aside className="sidebar">
        <Link href="/jobs" className="brand">
          <img src={logo} alt="" width={22} height={22} /> Rota
        </Link>
        {me.maySubmit() && (
          <ButtonLink href="/submit" Icon={Plus}>
            New job
          </ButtonLink>
        )}
        <nav aria-label="Pages">
          {sections.map(
            ({ path, label, Icon, count }) =>
              Icon && (
                <Link key={path} href={path} aria-current={here.startsWith(path) ? "page" : undefined}>
                  <Icon /> {label} {!!count && <span className="count">{count}</span>}
                </Link>
              ),
          )}
        </nav>
        <Account />
      </aside>
      <main id="main" tabIndex={-1}>
        {!isConnected && (
          <p className="offline" role="status">
            The server does not answer, so this may be out of date. The page carries on when it is back; any{" "}
            <code>rota</code> command starts a personal server.
          </p>
        )}
        <Boundary place={here} isConnected={isConnected}>
          <Suspense fallback={<Loading />}>
            <Switch>
              <Route path="/jobs/:id/:tab?">{({ id }) => <JobPage key={id} id={id} />}</Route>
              {sections.map(({ path, Page }) => (
                <Route key={path} path={`${path}/*?`}>
                  <Page />
                </Route>
              ))}
              <Route path="/">
                <Redirect to="/jobs" replace />
              </Route>
              <Page title="Not found">
                <Empty Icon={Compass} title="There is no such page for you">
                  The address is wrong, or it takes a role that you lack.{" "}
                  <Link href="/jobs">Go to the jobs.</Link>
                </Empty>
              </Page>
            </Switch>
          </Suspense>
        </Boundary>
      </main>
    </div>
  );
}

function Account() {
  const me = useMe();
  const isDark = useTheme() === "dark";
  const signOut = api.useMutation("post", "/logout", {
    onSettled() {
      // It holds the draft of a job file.
      sessionStorage.clear();
      token.set(null);
    },
  });
  return (
    <div className="account">
      <span className="avatar" aria-hidden>
        {me.name[0]}
      </span>
      <span className="clip grow" title={me.name}>
        {me.name}
      </span>
      <IconButton
        Icon={isDark ? Sun : Moon}
        label={`Use the ${isDark ? "light" : "dark"} theme`}
        onClick={toggleTheme}
      />
      <IconButton Icon={LogOut} label="Sign out" onClick={() => signOut.mutate({})} />
    </div>
  );
}
