"""Two ways to compare texts: a fast deterministic one, and a real model."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any


class Words:
    """The cosine of word counts."""

    slow = False

    def embed(self, text: str) -> dict[str, float]:
        counts = Counter(re.findall(r"\w+", text.lower()))
        length = math.hypot(*counts.values())
        return {word: count / length for word, count in counts.items()}

    def similarity(self, query: dict[str, float], chunk: dict[str, float]) -> float:
        return sum(query[word] * chunk[word] for word in query.keys() & chunk.keys())


class MiniLM:
    """all-MiniLM-L6-v2 in its quantized ONNX form, downloaded once from Hugging Face."""

    slow = True
    name = "Xenova/all-MiniLM-L6-v2"

    def __init__(self) -> None:
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(hf_hub_download(self.name, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(256)
        onnxruntime.disable_telemetry_events()
        self._model = onnxruntime.InferenceSession(
            hf_hub_download(self.name, "onnx/model_quantized.onnx")
        )

    def embed(self, text: str) -> Sequence[float]:
        tokens = self._tokenizer.encode(text)
        inputs = {
            "input_ids": [tokens.ids],
            "attention_mask": [tokens.attention_mask],
            "token_type_ids": [tokens.type_ids],
        }
        mean = self._model.run(None, inputs)[0][0].mean(axis=0)
        return mean / math.sqrt(mean @ mean)

    def similarity(self, query: Any, chunk: Any) -> float:
        return float(query @ chunk)
