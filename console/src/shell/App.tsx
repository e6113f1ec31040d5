import { useMemo } from "react";
import { useLocation } from "wouter";

import { api, token } from "@/api/client";
import { useLiveUpdates } from "@/api/live";
import { MeContext, rightsOf } from "@/api/me";
import { Failed } from "@/ui/States";

import { Shell } from "./Shell";
import { SignIn } from "./SignIn";

export function App() {
  const [path] = useLocation();
  const held = token.useValue();
  return held && path !== "/sign-in" ? <SignedIn key={held} /> : <SignIn />;
}

function SignedIn() {
  const isConnected = useLiveUpdates();
  const user = api.useQuery("get", "/me");
  const me = useMemo(() => user.data && rightsOf(user.data), [user.data]);
  if (!me) return <main>{user.error && <Failed error={user.error} retry={user.refetch} />}</main>;
  return (
    <MeContext value={me}>
      <Shell isConnected={isConnected} />
    </MeContext>
  );
}
