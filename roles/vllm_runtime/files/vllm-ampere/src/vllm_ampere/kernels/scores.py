"""The indexer's scores: scale[j] * sum over heads h of weight[h] * relu(q[h] . k[j]), with q and k in fp8 e4m3.

Both functions take
    queries  [tokens, heads, DIM] e4m3
    weights  [tokens, heads] fp32
    cache    [pages, PAGE, DIM + 4] uint8; a page holds all its keys, then all their fp32 scales
and return [tokens, width or more] fp32. They write a row only up to its length, and may skip a row of `topk` or fewer.
"""

import torch
import triton
import triton.language as tl

from .contexts import PAGE, Contexts

DIM = tl.constexpr(128)
# Bytes are loaded in pairs, as 16-bit words, which Triton can move from shared memory straight into tensor cores.
WORDS = tl.constexpr(DIM // 2)
PAGE_WORDS = tl.constexpr(PAGE * (DIM + 4) // 2)
SHRINK = tl.constexpr(256.0)  # what `_widen` divides by
PREFILL_KEYS = 256


def decode_scores(
    queries: torch.Tensor, weights: torch.Tensor, cache: torch.Tensor, contexts: Contexts, width: int, topk: int, sms: int
) -> torch.Tensor:
    """For tokens of any requests. Bound by memory: each program holds one query and streams keys past it."""
    tokens, heads, _ = queries.shape
    scores = _new_scores(weights, width)
    _decode[(max(1, 4 * sms // tokens), tokens)](
        queries.view(torch.int16), weights, cache.view(torch.int16), *contexts, contexts.pages.stride(0),
        scores, scores.stride(0), topk, HEADS=heads, BLOCK=128, num_warps=4, num_stages=3,
    )  # fmt: skip
    return scores


def prefill_scores(
    queries: torch.Tensor, weights: torch.Tensor, cache: torch.Tensor, contexts: Contexts, width: int, topk: int, sms: int
) -> torch.Tensor:
    """For consecutive tokens of one request. Bound by arithmetic: each program widens keys once and streams queries."""
    tokens, heads, _ = queries.shape
    scores = _new_scores(weights, width)
    even_then_odd = queries.unflatten(2, (-1, 2)).mT.to(torch.float16, memory_format=torch.contiguous_format)
    key_blocks = triton.cdiv(width, PREFILL_KEYS)
    run = min(128, max(8, tokens * key_blocks // (8 * sms)))
    _prefill[(key_blocks, triton.cdiv(tokens, run))](
        even_then_odd, weights, cache.view(torch.int16), *contexts, contexts.pages.stride(0),
        scores, scores.stride(0), tokens, run, HEADS=heads, BLOCK=PREFILL_KEYS, num_warps=4, num_stages=3,
    )  # fmt: skip
    return scores


def _new_scores(weights: torch.Tensor, width: int) -> torch.Tensor:
    # Triton compiles a kernel anew for a stride that is not a multiple of 16.
    return weights.new_empty((len(weights), triton.cdiv(width, 16) * 16))


@triton.jit
def _widen(words):
    """The even and the odd e4m3 bytes as fp16, exactly, over SHRINK.

    Ampere has no fp8. So a byte's sign goes to bit 15 and the rest to bits 13 to 7; only the exponent's bias differs.
    """
    even, odd = (words << 8 >> 1) & ~0x4000, (words >> 1) & ~0x407F
    return even.to(tl.float16, bitcast=True), odd.to(tl.float16, bitcast=True)


@triton.jit
def _load_keys(cache, pages, position, length):
    """Past `length` these are other keys, or garbage, which harms only its own score."""
    page = cache + tl.load(pages + position // PAGE, mask=position < length, other=0).to(tl.int64) * PAGE_WORDS
    row = position % PAGE
    even, odd = _widen(tl.load((page + row * WORDS)[:, None] + tl.arange(0, WORDS)[None, :]))
    return even, odd, tl.load((page + PAGE * WORDS).to(tl.pointer_type(tl.float32)) + row)


@triton.jit
def _weigh(k_even, k_odd, q_even, q_odd, weight):
    return tl.sum(tl.maximum(tl.dot(k_odd, q_odd, tl.dot(k_even, q_even)), 0.0) * weight[None, :], 1)


@triton.jit(do_not_specialize=["requests", "lengths", "pages", "pages_stride", "topk"])
def _decode(
    queries, weights, cache, requests, lengths, pages, pages_stride, scores, scores_stride, topk,
    HEADS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    token = tl.program_id(1).to(tl.int64)
    length = tl.load(lengths + token)
    pages += tl.load(requests + token).to(tl.int64) * pages_stride
    head = token * HEADS + tl.arange(0, HEADS)
    q_even, q_odd = _widen(tl.load(queries + head[None, :] * WORDS + tl.arange(0, WORDS)[:, None]))  # [WORDS, HEADS]
    weight = tl.load(weights + head) * (SHRINK * SHRINK)
    for first in range(tl.program_id(0) * BLOCK, tl.where(length > topk, length, 0), tl.num_programs(0) * BLOCK):
        position = first + tl.arange(0, BLOCK)
        k_even, k_odd, scales = _load_keys(cache, pages, position, length)
        row = _weigh(k_even, k_odd, q_even, q_odd, weight) * scales
        tl.store(scores + token * scores_stride + position, row, mask=position < length)


@triton.jit(do_not_specialize=["requests", "lengths", "pages", "pages_stride", "tokens", "run"])
def _prefill(
    queries, weights, cache, requests, lengths, pages, pages_stride, scores, scores_stride, tokens, run,
    HEADS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    start = tl.program_id(1) * run
    stop = tl.minimum(start + run, tokens)
    longest = tl.load(lengths + stop - 1)
    if tl.program_id(0) * BLOCK >= longest:
        return
    position = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    k_even, k_odd, scales = _load_keys(cache, pages + tl.load(requests).to(tl.int64) * pages_stride, position, longest)
    scales *= SHRINK
    for token in range(start, stop):
        head = token * HEADS + tl.arange(0, HEADS)
        query = queries + head.to(tl.int64)[None, :] * DIM + tl.arange(0, WORDS)[:, None]
        row = _weigh(k_even, k_odd, tl.load(query), tl.load(query + WORDS), tl.load(weights + head)) * scales
        length = longest - (stop - 1 - token)
        tl.store(scores + tl.cast(token, tl.int64) * scores_stride + position, row, mask=position < length)
