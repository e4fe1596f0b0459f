# MBPP against an endpoint. Get sanitized-mbpp.json from github.com/google-research/google-research:
#   evo2 search mbpp --out runs/mbpp tasks.path=sanitized-mbpp.json \
#     executor.model=NAME evolver.model=NAME
harness: ../harnesses/code
tasks: {format: mbpp, test: official}
executor: {model: my-model, base_url: "http://localhost:8000/v1"}
evolver: {model: my-model, base_url: "http://localhost:8000/v1"}
limits: {seconds: 60, calls: 10}
budget: {tokens: 4000000}
