import { Component, type ReactNode } from "react";

import { Failed } from "@/ui/States";

interface Props {
  place: string;
  isConnected: boolean;
  children: ReactNode;
}

/** Keeps the navigation when a page breaks, as when the server was upgraded and its old files are gone. */
export class Boundary extends Component<Props, { error?: unknown }> {
  state: { error?: unknown } = {};
  private brokeWhileAway = false;

  static getDerivedStateFromError = (error: unknown) => ({ error });

  componentDidUpdate(before: Props) {
    if (!this.props.isConnected && this.state.error) this.brokeWhileAway = true;
    // A browser never asks twice for a script that it failed to get, until the page is reloaded.
    if (this.props.isConnected && this.brokeWhileAway) location.reload();
    if (this.state.error && before.place !== this.props.place) this.setState({ error: undefined });
  }

  render() {
    if (!this.state.error) return this.props.children;
    return this.props.isConnected ? (
      <Failed error={this.state.error} retry={() => location.reload()} />
    ) : (
      <Failed error="this page loads as soon as the server is back" />
    );
  }
}
