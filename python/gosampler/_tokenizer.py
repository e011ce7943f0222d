"""GgufTokenizer."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Self

PathLike = str | os.PathLike[str]

_PREFIX = "tokenizer.ggml."
# GGUF's names of the special tokens that transformers names otherwise.
_SHORT_NAMES = {"unknown": "unk", "padding": "pad", "seperator": "sep"}


class TokenType(IntEnum):
    """GGUF's kinds of token."""

    UNDEFINED = 0
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


def _byte_alphabet() -> dict[int, int]:
    """Byte-level BPE writes a visible byte as itself, and the others as code points from 256 on."""
    visible = [byte for byte in range(256) if chr(byte).isprintable() and byte != 32]
    hidden = sorted(set(range(256)) - set(visible))
    return dict(zip([*visible, *range(256, 512)], [*visible, *hidden]))


_BYTE_OF = _byte_alphabet()


@dataclass(frozen=True)
class GgufTokenizer:
    """A model's vocabulary, with the type of each token. It does not encode text."""

    tokens: tuple[str, ...] = field(repr=False)
    """Each token as the vocabulary spells it."""
    token_types: tuple[TokenType, ...] = field(repr=False)
    special_ids: Mapping[str, int]
    """By name: "bos", "eos", "unk", "pad" and any others."""
    model: str
    """GGUF's name of the scheme: "gpt2" for byte-level BPE, "llama" for SentencePiece, etc."""

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def vocab_size(self) -> int:
        return len(self.tokens)

    @property
    def bos_token_id(self) -> int | None:
        return self.special_ids.get("bos")

    @property
    def eos_token_id(self) -> int | None:
        return self.special_ids.get("eos")

    def token_bytes(self, token_id: int) -> bytes:
        """Return the text that a token stands for, as UTF-8 or part of it."""
        token, kind = self.tokens[token_id], self.token_types[token_id]
        if kind == TokenType.BYTE and _is_byte_token(token):
            return bytes.fromhex(token[3:5])
        if kind == TokenType.NORMAL and self.model != "gpt2":
            token = token.replace("\u2581", " ")
        elif kind == TokenType.NORMAL and all(ord(letter) in _BYTE_OF for letter in token):
            return token.translate(_BYTE_OF).encode("latin-1")
        return token.encode(errors="surrogateescape")

    @classmethod
    def from_file(cls, path: PathLike) -> Self:
        """Read a GGUF file's vocabulary with the `gguf` package, without loading its weights."""
        values = _read_metadata(path)
        if "tokens" not in values:
            raise ValueError(f"{os.fspath(path)} is a GGUF file with no vocabulary")
        tokens = values["tokens"]
        types = values.get("token_type", [TokenType.NORMAL] * len(tokens))
        if len(types) != len(tokens) or not set(types) <= set(TokenType):
            raise ValueError(f"{os.fspath(path)} is damaged: its token types do not fit its tokens")
        names = {key: key.removesuffix("_token_id") for key in values if key.endswith("_token_id")}
        special = {_SHORT_NAMES.get(name, name): values[key] for key, name in names.items()}
        special = {name: id for name, id in special.items() if 0 <= id < len(tokens)}
        return cls(tuple(tokens), tuple(map(TokenType, types)), special, values.get("model", ""))

    @classmethod
    def from_transformers(cls, tokenizer: Any) -> Self:
        """Take the vocabulary of a transformers tokenizer."""
        by_id = {id: token for token, id in tokenizer.get_vocab().items()}
        tokens = tuple(by_id.get(id, f"[PAD{id}]") for id in range(max(by_id) + 1))
        types = [
            TokenType.UNUSED
            if id not in by_id
            else TokenType.BYTE
            if _is_byte_token(token)
            else TokenType.NORMAL
            for id, token in enumerate(tokens)
        ]
        for id, added in tokenizer.added_tokens_decoder.items():
            types[id] = TokenType.CONTROL if added.special else TokenType.USER_DEFINED
        for id in tokenizer.all_special_ids:
            types[id] = TokenType.CONTROL
        names = "bos", "eos", "unk", "pad", "sep", "cls", "mask"
        ids = {name: getattr(tokenizer, f"{name}_token_id") for name in names}
        special = {name: id for name, id in ids.items() if id is not None}
        if list(special.values()).count(special.get("unk")) == 1:
            types[special["unk"]] = TokenType.UNKNOWN
        byte_level = tokenizer.convert_tokens_to_string(["a", "\u0120b"]) == "a b"
        return cls(tokens, tuple(types), special, "gpt2" if byte_level else "llama")


def _is_byte_token(token: str) -> bool:
    return re.fullmatch("<0x[0-9A-Fa-f]{2}>", token) is not None


def _read_metadata(path: PathLike) -> dict[str, Any]:
    """Return the tokenizer's keys, without their prefix."""
    try:
        from gguf import GGUFReader, GGUFValueType
    except ImportError as error:
        raise ImportError("reading GGUF needs the gguf package: pip install gguf") from error

    try:
        fields = GGUFReader(path).fields
        # The reader takes a file that ends within its last value for a whole one.
        last = next(reversed(fields.values()))
        is_text = last.types[-1:] == [GGUFValueType.STRING]
        if len(last.parts[-1]) != (last.parts[-2][0] if is_text else 1):
            raise ValueError("it ends too early")
        values = {
            key.removeprefix(_PREFIX): entry.contents()
            for key, entry in fields.items()
            if key.startswith(_PREFIX) and key.endswith((".model", ".token_type", "_token_id"))
        }
        if tokens := fields.get(_PREFIX + "tokens"):
            pieces = (tokens.parts[index].tobytes() for index in tokens.data)
            values["tokens"] = [piece.decode(errors="surrogateescape") for piece in pieces]
        return values
    except (ValueError, IndexError, KeyError, OverflowError) as error:
        raise ValueError(f"{os.fspath(path)} is truncated, or not a GGUF file: {error}") from error
