/** The console's counterparts of the commands that the server's messages advise. */

interface Counterpart {
  words: string;
  href?: string;
  /** Others are told where it is, and get no link. */
  isForAdmins?: boolean;
}

interface Entry extends Counterpart {
  /** The field or button for each flag. A command with any other flag has no counterpart. */
  flags?: Record<string, string>;
  /** For a command that names no job or project, where `words` has a `*` for one. */
  unnamed?: string;
}

const forAdmins = (words: string, href: string, flags?: Entry["flags"]) => ({
  words,
  href,
  flags,
  isForAdmins: true,
});
const button = (label: string, flags?: Entry["flags"]) => ({ words: label, href: "/jobs/*", flags });
const JOB_PAGE = { words: "the page of *", unnamed: "the job's page", href: "/jobs/*" };
const SECRETS = { words: "Settings › Secrets", href: "/settings/secrets" };
const TOKENS = { words: "Settings › Tokens", href: "/settings" };
const GRANTS = {
  "--network": "Grant › The network",
  "--read": "Grant › Paths to read",
  "--write": "Grant › Paths to write",
  "--unconfined": "Grant › Do not confine them at all",
};

/** A `*` stands for the command's first argument. */
const COMMANDS: Record<string, Entry> = {
  approve: { words: "Approve" },
  cancel: button("Cancel"),
  clone: button("Clone", { "--resume": "Start from a copy of its checkpoints" }),
  doctor: forAdmins("Settings › Server", "/settings/server"),
  download: { words: "the Outputs tab", href: "/jobs/*/outputs" },
  "download --code": { words: "the Code tab", href: "/jobs/*/code" },
  "download --inputs": { words: "Browse the files beside its code" },
  exec: { words: "the Terminal tab", href: "/jobs/*/terminal" },
  extend: button("Extend"),
  fork: button("Fork"),
  "fork --force": { words: "Reuse them even if their params changed" },
  logs: { words: "the log of *", unnamed: "the Logs tab", href: "/jobs/*/logs" },
  ls: { words: "Jobs", href: "/jobs" },
  "ls --queue": { words: "the jobs of *", href: "/jobs?queue=*" },
  "ls --removed": { words: "Jobs › Removed", href: "/jobs?show=removed" },
  nodes: { words: "Cluster", href: "/cluster" },
  "organisations add": forAdmins("Settings › Users › New organisation", "/settings/users"),
  priority: button("Priority"),
  proceed: button("Proceed"),
  "project edit": forAdmins("Projects › *", "/projects/*", {
    ...GRANTS,
    "--queue": "Change › Queue",
    "--unix-user": "Change › Unix user",
  }),
  "project join": forAdmins("Projects › * › Join", "/projects/*"),
  "project ls": { words: "Projects", href: "/projects" },
  "project show": { words: "Projects › *", href: "/projects/*" },
  "project unset": { words: "Delete, under Variables" },
  rerun: button("Rerun"),
  restore: button("Restore"),
  resume: button("Resume"),
  review: { words: "Review", href: "/reviews/*" },
  reviews: { words: "Reviews", href: "/reviews" },
  rm: button("Remove"),
  scale: button("Scale"),
  "secret ls": SECRETS,
  "secret rm": SECRETS,
  "secret set": SECRETS,
  "secret set --project": { words: "New secret, on the project's page" },
  services: { words: "Jobs › Services", href: "/jobs?show=service" },
  share: { words: "Share" },
  show: JOB_PAGE,
  "site init": forAdmins("Projects › This site", "/projects", { "--listen": "Change › Listen on" }),
  "site invite": forAdmins("Projects › Invite a site", "/projects"),
  "site ls": forAdmins("Projects › Other sites", "/projects"),
  "token ls": { ...TOKENS, flags: { "--all": "Everybody's" } },
  "token revoke": TOKENS,
  users: forAdmins("Settings › Users", "/settings/users"),
  "users add": forAdmins("Settings › Users › New user", "/settings/users"),
  "users set": forAdmins("Settings › Users", "/settings/users", {
    "--disable": "Disabled",
    "--sso": "Uses the identity provider",
    "--unix-user": "Unix user",
  }),
  why: JOB_PAGE,
};

/** Only these flags' values are shown. Those of the others are placeholders, or follow from the message. */
const WITH_PATH = ["--read", "--write"];

/** Returns nothing for what only the command line can do. */
export function counterpartOf(command: string): Counterpart | undefined {
  const [program, ...words] = command.match(/(?:'[^']*'|"[^"]*"|[^\s'"])+/g) ?? [];
  if (program !== "rota") return;
  const flags = words.filter((word) => word.startsWith("--"));
  const others = words.filter(
    (word, at) => !flags.includes(word) && !WITH_PATH.includes(words[at - 1] ?? ""),
  );
  for (const length of [2, 1]) {
    const name = others.slice(0, length).join(" ");
    const whole = [name, ...flags].join(" ");
    const key = [whole, name].find((each) => Object.hasOwn(COMMANDS, each));
    const entry = key && COMMANDS[key];
    if (!entry || others.length < length) continue;
    const controls = (key === whole ? [] : flags).map((flag) => entry.flags?.[flag]);
    if (controls.includes(undefined)) return;
    const paths = words.filter((_, at) => WITH_PATH.includes(words[at - 1] ?? ""));
    const subject = /^\w[\w-]*$/.exec(others[length] ?? "")?.[0];
    const place = subject
      ? entry.words.replace("*", subject)
      : (entry.unnamed ?? entry.words.replace(" › *", ""));
    return {
      words: [place, ...new Set(controls)].join(" › ") + (paths.length ? ` (${paths.join(", ")})` : ""),
      href: subject || !entry.href?.includes("*") ? entry.href?.replace("*", subject ?? "") : undefined,
      isForAdmins: entry.isForAdmins,
    };
  }
}
