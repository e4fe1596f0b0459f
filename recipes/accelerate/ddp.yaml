# A copy of the evolver in each process: on GPUs or, where there is none, on the CPU.
#   accelerate launch --config_file ddp.yaml --num_processes 8 -m evo2 run RECIPE --out RUN
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
