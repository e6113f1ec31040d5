import "@xterm/xterm/css/xterm.css";

import { FitAddon } from "@xterm/addon-fit";
import { Terminal as Xterm } from "@xterm/xterm";
import { SquareTerminal } from "lucide-react";
import { useEffect, useRef, useState } from "react";

import { openSocket } from "@/api/client";
import type { Job } from "@/api/types";
import { Button } from "@/ui/Button";
import { Select } from "@/ui/Form";
import { Message } from "@/ui/Message";
import { Empty } from "@/ui/States";
import { sentence } from "@/ui/words";

import { documentOverride } from "./xtermStyles";

export default function Terminal({ job }: { job: Job }) {
  const running = job.tasks.filter((task) => task.state === "running").map((task) => task.name);
  const [chosen, choose] = useState("");
  const [shell, setShell] = useState<{ task: string; number: number }>();
  const [status, setStatus] = useState("");
  const task = running.includes(chosen) ? chosen : running[0];
  const controls = task && (
    <div className="row terminal-controls">
      {running.length > 1 && (
        <Select aria-label="Task" value={task} onChange={(event) => choose(event.target.value)}>
          {running.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </Select>
      )}
      <Button
        tone={shell ? undefined : "primary"}
        Icon={SquareTerminal}
        onClick={() => setShell({ task, number: Date.now() })}
      >
        {shell ? "New shell" : "Open a shell"}
      </Button>
    </div>
  );
  return (
    <div className="card">
      {shell ? (
        <>
          <header>
            <span className="grow muted" role="status">
              <Message text={status} />
            </span>
            {controls}
          </header>
          <Shell key={shell.number} job={job.id} task={shell.task} tell={setStatus} />
        </>
      ) : (
        <Empty
          Icon={SquareTerminal}
          title={task ? "A shell inside the task" : "No task is running"}
          action={controls}
        >
          {task ? (
            "It has the task's folder, environment and secrets, and ends when you leave this tab."
          ) : (
            <>
              A shell needs one. With <code>{"debug: {hold: 30m}"}</code>, a task that fails stays for you to
              look into.
            </>
          )}
        </Empty>
      )}
    </div>
  );
}

function Shell({ job, task, tell }: { job: string; task: string; tell: (status: string) => void }) {
  const holder = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = holder.current as HTMLElement;
    const { fontFamily, backgroundColor: background } = getComputedStyle(element);
    const terminal = new Xterm({
      documentOverride,
      fontFamily,
      fontSize: 13,
      lineHeight: 1.2,
      minimumContrastRatio: 4.5,
      theme: { background, foreground: "#e9eaee" },
    });
    const fitting = new FitAddon();
    terminal.loadAddon(fitting);
    terminal.open(element);
    // A shell needs Tab, so this is the keyboard's way out.
    terminal.attachCustomKeyEventHandler((event) => !(event.key === "Tab" && event.shiftKey));
    terminal.focus();
    const resizing = new ResizeObserver(() => fitting.fit());
    resizing.observe(element);

    const socket = openSocket(`/jobs/${job}/exec`);
    const size = () => ({ rows: terminal.rows, columns: terminal.cols });
    const send = (data: string | Uint8Array<ArrayBuffer>) =>
      socket.readyState === socket.OPEN && socket.send(data);
    let ending = "the connection was lost";
    tell("Connecting…");
    socket.binaryType = "arraybuffer";
    socket.onopen = () => send(JSON.stringify({ task, terminal: size() }));
    socket.onclose = () => tell(sentence(ending));
    socket.onmessage = ({ data }) => {
      if (typeof data !== "string") return terminal.write(new Uint8Array(data, 1));
      const { error, exit_code } = JSON.parse(data);
      if (error || exit_code !== undefined)
        ending = error?.message ?? `the shell ended with code ${exit_code}`;
      else tell(`In ${task}. Shift+Tab leaves the terminal.`);
    };
    terminal.onData((typed) => send(new TextEncoder().encode(typed)));
    terminal.onResize(() => send(JSON.stringify({ resize: size() })));
    return () => {
      socket.onclose = socket.onmessage = null;
      socket.close();
      resizing.disconnect();
      terminal.dispose();
    };
  }, [job, task, tell]);
  return <div ref={holder} className="shell-screen" />;
}
