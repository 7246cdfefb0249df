"""Has both kinds of verl's reward managers score a step, and tells its advantages under GRPO."""

import asyncio
import json
import sys

import hydra
import numpy as np
import torch
from verl import DataProto
from verl.experimental.reward_loop.reward_loop import RewardLoopWorker
from verl.trainer.ppo.core_algos import compute_grpo_outcome_advantage
from verl.trainer.ppo.reward import get_custom_reward_fn
from verl.workers.reward_manager import BatchRewardManager
from whole_replies import tokenizer_of

given = json.loads(sys.argv[1])
replies = list(dict.fromkeys(given["replies"]))
tokenizer = tokenizer_of(replies)
tokenizer.save_pretrained(given["folder"])
with hydra.initialize_config_module("verl.trainer.config", version_base=None):
    config = hydra.compose("ppo_trainer", given["overrides"])

tokens = torch.tensor([[replies.index(reply) + 1] for reply in given["replies"]])
ones = torch.ones_like(tokens)
step = DataProto.from_dict(
    {"prompts": 0 * tokens, "responses": tokens, "attention_mask": ones.repeat(1, 2)},
    {
        "data_source": ["kernels"] * len(tokens),
        "reward_model": [{"ground_truth": task} for task in given["tasks"]],
        "extra_info": [{} for _ in tokens],
        "tool_extra_fields": [{"global_steps": 7} for _ in tokens],
    },
)


async def one_at_a_time():
    return await RewardLoopWorker(config).compute_score_batch(step)


results = asyncio.run(one_at_a_time())
scores = torch.tensor([[result["reward_score"]] for result in results])
advantages, _ = compute_grpo_outcome_advantage(scores, ones, np.array(given["tasks"]))

config.reward.custom_reward_function.name = "compute_scores"
whole = BatchRewardManager(tokenizer, 0, get_custom_reward_fn(config))(step)
told = {"results": results, "advantages": advantages[:, 0].tolist(), "whole": whole[:, 0].tolist()}
print("Told:", json.dumps(told))
