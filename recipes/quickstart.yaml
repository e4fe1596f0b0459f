# The whole loop on two CPU cores, with two small models and synthetic tasks.
harness: ../harnesses/memory
tasks: {format: synthetic, conversations: 100, test: 0.3}
executor: {model: HuggingFaceTB/SmolLM2-135M-Instruct}
evolver: {model: HuggingFaceTB/SmolLM2-360M-Instruct, traces: 3}
search: {siblings: 16, race: 48, panel: 24}
limits: {seconds: 5, calls: 2}
budget: {hours: 0.12}
train:
  sft: {examples: 3, epochs: 1, batch: 1}
  grpo: {steps: 2, group: 4}
