# LoCoMo on two CPU cores. Get locomo10.json from github.com/snap-research/locomo (CC BY-NC 4.0):
#   evo2 run locomo --out runs/locomo tasks.path=locomo10.json
harness: ../harnesses/memory
tasks: {format: locomo, test: 0.3, per_group: 30}
executor: {model: HuggingFaceTB/SmolLM2-135M-Instruct}
evolver: {model: HuggingFaceTB/SmolLM2-360M-Instruct, traces: 3}
search: {siblings: 16, race: 48, panel: 16}
limits: {seconds: 5, calls: 2}
budget: {hours: 0.15}
train:
  sft: {examples: 8, epochs: 1, batch: 2}
  grpo: {steps: 2, group: 4}
