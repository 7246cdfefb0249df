"""Runs the page's code on a tiny model, and tells what the trainer saw."""

import json
import sys

import torch
import trl
from transformers import LlamaConfig, LlamaForCausalLM
from whole_replies import tokenizer_of

given = json.loads(sys.argv[1])
folder, replies = given["folder"], given["replies"]
torch.manual_seed(0)
sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
model = LlamaForCausalLM(LlamaConfig(vocab_size=len(replies) + 1, eos_token_id=0, **sizes))
model.save_pretrained(folder)
tokenizer_of(replies).save_pretrained(folder)

small = {"use_cpu": True, "bf16": False, "max_steps": 2, "logging_steps": 1, "learning_rate": 0.01}
small |= {"output_dir": folder, "max_completion_length": 1, "save_strategy": "no"}
small |= {"num_generations": 4, "per_device_train_batch_size": 4}
config = trl.GRPOConfig
trl.GRPOConfig = lambda **written: config(**written | small)
names = {}
exec(given["code"].replace("Qwen/Qwen2.5-Coder-7B-Instruct", folder), names)
print("Told:", json.dumps(names["trainer"].state.log_history[:2]))
