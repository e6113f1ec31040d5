import "./settings.css";

import { Redirect, useLocation } from "wouter";

import { useMe } from "@/api/me";
import { Page } from "@/ui/Page";
import { Tabs } from "@/ui/Tabs";

import { Audit } from "./Audit";
import { Queues } from "./Queues";
import { Secrets } from "./Secrets";
import { Server } from "./Server";
import { Tokens } from "./Tokens";
import { Users } from "./Users";
import { Volumes } from "./Volumes";

export default function Settings() {
  const me = useMe();
  const [here] = useLocation();
  const tabs = [
    { href: "/settings", label: "Tokens", Part: Tokens },
    { href: "/settings/secrets", label: "Secrets", Part: Secrets },
    me.is_admin && { href: "/settings/users", label: "Users", Part: Users },
    me.mayManage() && { href: "/settings/queues", label: "Queues", Part: Queues },
    me.is_admin && { href: "/settings/volumes", label: "Volumes", Part: Volumes },
    me.is_admin && { href: "/settings/audit", label: "Audit log", Part: Audit },
    me.is_admin && { href: "/settings/server", label: "Server", Part: Server },
  ].filter((tab) => tab !== false);
  const Part = tabs.find((tab) => tab.href === here)?.Part;
  return (
    <Page title="Settings">
      <Tabs label="Parts of the settings" tabs={tabs} />
      {Part ? <Part /> : <Redirect to="/settings" replace />}
    </Page>
  );
}
