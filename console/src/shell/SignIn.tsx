import { useMutation } from "@tanstack/react-query";
import { useEffect } from "react";
import { useLocation } from "wouter";
import { useLocationProperty } from "wouter/use-browser-location";

import { api, http, SHOWS_ERROR, token } from "@/api/client";
import { Button } from "@/ui/Button";
import { Field, Form, Input } from "@/ui/Form";
import { Message } from "@/ui/Message";
import { Notice } from "@/ui/Notice";
import { Loading } from "@/ui/States";
import { sentence } from "@/ui/words";

import logo from "./logo.svg";

const TICKET = "rota.ticket";
const WANTED = "rota.wanted";

/** What `rota console` or the identity provider put after the #, which no server's log gets. */
async function redeem(given: URLSearchParams) {
  const [link, code, ticket] = [given.get("link"), given.get("code"), sessionStorage.getItem(TICKET)];
  sessionStorage.removeItem(TICKET);
  if (link) return http.POST("/login/links/redeem", { body: { code: link } });
  if (!ticket) throw new Error("that sign-in was not begun here; begin again");
  if (!code) throw new Error(`the provider did not sign you in: ${given.get("error")}`);
  return http.POST("/login/sso/finish", { body: { ticket, code } });
}

export function SignIn() {
  const [path, navigate] = useLocation();
  const hash = useLocationProperty(() => location.hash);
  const ways = api.useQuery("get", "/login");
  const enter = (made?: { token: string }) => {
    if (path === "/sign-in") navigate(sessionStorage.getItem(WANTED) ?? "/jobs", { replace: true });
    sessionStorage.removeItem(WANTED);
    token.set(made?.token ?? null);
  };
  const password = api.useMutation("post", "/login", { ...SHOWS_ERROR, onSuccess: enter });
  const arrival = useMutation({ ...SHOWS_ERROR, mutationFn: redeem, onSuccess: ({ data }) => enter(data) });
  const provider = api.useMutation("post", "/login/sso/start", {
    onSuccess({ url, ticket }) {
      sessionStorage.setItem(TICKET, ticket);
      if (path !== "/sign-in") sessionStorage.setItem(WANTED, path + location.search);
      location.assign(url);
    },
  });

  const { mutate: arrive } = arrival;
  useEffect(() => {
    if (path !== "/sign-in" || !hash) return;
    history.replaceState(null, "", location.pathname);
    arrive(new URLSearchParams(hash.slice(1)));
  }, [path, hash, arrive]);

  if (arrival.isPending || ways.isPending) return <Loading />;
  return (
    <main className="sign-in">
      <title>Sign in · Rota</title>
      <img src={logo} alt="" width={40} height={40} />
      <h1>Sign in to Rota</h1>
      <div className="card padded stack">
        {arrival.error && (
          <Notice tone="bad">
            <Message text={sentence(arrival.error.message)} />{" "}
            {token.get() && <a href="/console/jobs">Go on as you are signed in.</a>}
          </Notice>
        )}
        {ways.data?.sso && (
          <>
            <Button
              tone="primary"
              isBusy={provider.isPending}
              onClick={() => provider.mutate({ params: { query: { console: true } } })}
            >
              Continue with your organisation
            </Button>
            <p className="or">or</p>
          </>
        )}
        <Form
          error={password.error}
          onSubmit={(typed) =>
            password.mutate({
              body: { user: typed("user").trim().toLowerCase(), password: typed("password") },
            })
          }
        >
          <Field label="User">
            <Input name="user" autoComplete="username" autoCapitalize="none" required autoFocus />
          </Field>
          <Field label="Password">
            <Input name="password" type="password" autoComplete="current-password" required />
          </Field>
          <Button type="submit" tone={ways.data?.sso ? undefined : "primary"} isBusy={password.isPending}>
            Sign in
          </Button>
        </Form>
      </div>
      <p className="muted">
        On your own machine, run <code>rota console</code> instead.
      </p>
    </main>
  );
}
