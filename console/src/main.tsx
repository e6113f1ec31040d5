import "@fontsource-variable/inter";
import "@fontsource-variable/jetbrains-mono";
import "./ui/tokens.css";
import "./ui/base.css";

import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";

import { queries } from "./api/client";
import { App } from "./shell/App";
import { keepFocus } from "./shell/focus";
import { Hint } from "./ui/Hint";
import { Toasts } from "./ui/Toasts";

// The router tells of each new address by this event. Going back keeps its place.
addEventListener("pushState", () => scrollTo(0, 0));
keepFocus();

createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <Router base="/console">
      <App />
      <Toasts />
      <Hint />
    </Router>
  </QueryClientProvider>,
);
