# The whole loop on two CPU cores, with one small model and synthetic tasks.
harness: ../harnesses/memory
tasks: {format: synthetic, conversations: 100, test: 0.3}
executor: {model: HuggingFaceTB/SmolLM2-135M-Instruct}
evolver: {model: HuggingFaceTB/SmolLM2-135M-Instruct, traces: 3}
search: {siblings: 12, race: 48, panel: 24}
limits: {seconds: 5, calls: 2}
budget: {hours: 0.16}
train:
  gradient_checkpointing: false
  sft: {examples: 6, epochs: 1, batch: 2}
  grpo: {steps: 2, group: 4}
