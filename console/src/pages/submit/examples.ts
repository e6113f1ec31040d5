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

/** For code that came with no job file. */
export const forCode = (script = "train.py") =>
  `code: .\ncommand: ${JSON.stringify(["python3", script]).replace(",", ", ")}\n`;
