/** Each runs as it is. */
export const EXAMPLES = {
  job: `name: hello
params:
  greeting: hello
command: echo \${{ params.greeting }} from $ROTA_ROLE-$ROTA_INDEX
replicas: 2
resources:
  cpu: 0.5
`,
  sweep: `name: search
command: echo "::metric loss=$(( (\${{ params.width }} - 3) * (\${{ params.width }} - 3) ))"
sweep:
  params:
    width: [1, 2, 3, 4, 5]
  metric: {name: loss, goal: min}
`,
  workflow: `name: pipeline
jobs:
  prepare:
    command: echo preparing
  train:
    needs: prepare
    command: echo training
`,
};

/** Proposes a job file for code that came with none. */
export function forCode(paths: string[]) {
  const scripts = paths.filter((path) => /^[^/]+\.py$/.test(path));
  const likeliest = scripts.find((path) => /^(train|main|run)/.test(path));
  const script = likeliest ?? (scripts.length === 1 ? scripts[0] : "train.py");
  return `code: .\ncommand: ["python3", ${JSON.stringify(script)}]\n`;
}
