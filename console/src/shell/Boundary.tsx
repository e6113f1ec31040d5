import { Component, type ReactNode } from "react";

import { Failed } from "@/ui/States";

interface Props {
  place: string;
  children: ReactNode;
}

/** Keeps the navigation when a page breaks, as when the server was upgraded and its old files are gone. */
export class Boundary extends Component<Props, { error?: unknown }> {
  state: { error?: unknown } = {};

  static getDerivedStateFromError = (error: unknown) => ({ error });

  componentDidUpdate(before: Props) {
    if (this.state.error && before.place !== this.props.place) this.setState({ error: undefined });
  }

  render() {
    return this.state.error ? (
      <Failed error={this.state.error} retry={() => location.reload()} />
    ) : (
      this.props.children
    );
  }
}
