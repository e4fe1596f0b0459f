"""grpo.py on a GPU: a Qwen2.5-1.5B's shape with random weights, and prompts of 8,000 tokens.
It downloads nothing. `--tiny` only checks that the script runs, on any device.

python scripts/bench/gpu.py [--json]
"""

import tempfile

import grpo
import tokenizers
import torch
import transformers

SHAPE = {"vocab_size": 151_936, "hidden_size": 1536, "intermediate_size": 8960}
SHAPE |= {"num_hidden_layers": 28, "num_attention_heads": 12, "num_key_value_heads": 2}
TINY = {"vocab_size": 5000, "hidden_size": 48, "intermediate_size": 48, "num_hidden_layers": 2}


def write_model(folder, shape, never):
    """The last word is past the model's vocabulary, so it is never drawn."""
    config = transformers.Qwen2Config(**shape, tie_word_embeddings=True)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    words = [*tokenizers.pre_tokenizers.ByteLevel.alphabet(), "<|endoftext|>"]
    words += [f"w{number}" for number in range(len(words), config.vocab_size)] + [never]
    tokenizer = transformers.Qwen2Tokenizer({word: n for n, word in enumerate(words)}, [])
    tokenizer.chat_template = "{{ messages[0].content }}"
    tokenizer.save_pretrained(folder)


def main():
    parser = grpo.parser(__doc__)
    parser.add_argument("--tiny", action="store_true")
    parser.set_defaults(reply=1000, steps=3)
    args = parser.parse_args()
    if not (args.tiny or torch.cuda.is_available()):
        parser.error("no GPU was found")
    with tempfile.TemporaryDirectory() as args.model:
        write_model(args.model, SHAPE | TINY if args.tiny else SHAPE, args.never)
        grpo.compare(args)


if __name__ == "__main__":
    main()
