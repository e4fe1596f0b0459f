# HumanEval against an endpoint. Get HumanEval.jsonl.gz from github.com/openai/human-eval:
#   evo2 search humaneval --out runs/humaneval tasks.path=HumanEval.jsonl.gz \
#     executor.model=NAME evolver.model=NAME
harness: ../harnesses/code
tasks: {format: humaneval, test: 0.3}
executor: {model: my-model, base_url: "http://localhost:8000/v1"}
evolver: {model: my-model, base_url: "http://localhost:8000/v1"}
limits: {seconds: 60, calls: 10}
budget: {tokens: 4000000}
