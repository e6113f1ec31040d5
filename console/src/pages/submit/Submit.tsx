import "./submit.css";

import { Route, Switch } from "wouter";

import { Page } from "@/ui/Page";
import { Tabs } from "@/ui/Tabs";

import { FromFile } from "./FromFile";
import { FromTemplate } from "./FromTemplate";

const TABS = [
  { href: "/submit", label: "Job file" },
  { href: "/submit/template", label: "Template" },
];

export default function Submit() {
  return (
    <Page title="New job">
      <Tabs label="Ways to submit" tabs={TABS} />
      <Switch>
        <Route path="/submit/template">
          <FromTemplate />
        </Route>
        <FromFile />
      </Switch>
    </Page>
  );
}
