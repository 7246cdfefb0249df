"""A tokenizer with which a model that was never trained writes kernels."""

from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast


def tokenizer_of(replies):
    """Token 0 ends a text, and each of the others is one of the replies."""
    words = {word: number for number, word in enumerate(["<end>", *replies])}
    tokenizer = Tokenizer(models.WordLevel(words, unk_token="<end>"))
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>", pad_token="<end>")
