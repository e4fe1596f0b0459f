"""Train the evolver on a ledger: SFT, then GRPO."""
