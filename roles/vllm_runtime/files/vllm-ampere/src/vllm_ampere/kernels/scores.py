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
PAGE_BYTES = tl.constexpr(PAGE * (DIM + 4))
SHRINK = tl.constexpr(256.0)  # what `_widen` divides by
PREFILL_KEYS = 256


def decode_scores(
    queries: torch.Tensor, weights: torch.Tensor, cache: torch.Tensor, contexts: Contexts, width: int, topk: int, sms: int
) -> torch.Tensor:
    """For tokens of any requests. Bound by memory: each program holds one query and streams keys past it."""
    tokens, heads, _ = queries.shape
    scores = _new_scores(weights, width)
    _decode[(max(1, 4 * sms // tokens), tokens)](
        queries.view(torch.int8), weights, cache.view(torch.int8), *contexts, contexts.pages.stride(0),
        scores, scores.stride(0), topk, HEADS=heads, BLOCK=64, num_warps=4, num_stages=3,
    )  # fmt: skip
    return scores


def prefill_scores(
    queries: torch.Tensor, weights: torch.Tensor, cache: torch.Tensor, contexts: Contexts, width: int, topk: int, sms: int
) -> torch.Tensor:
    """For consecutive tokens of one request. Bound by arithmetic: each program widens keys once and streams queries."""
    tokens, heads, _ = queries.shape
    scores = _new_scores(weights, width)
    key_blocks = triton.cdiv(width, PREFILL_KEYS)
    run = min(128, max(8, tokens * key_blocks // (8 * sms)))
    _prefill[(key_blocks, triton.cdiv(tokens, run))](
        queries.to(torch.float16), weights, cache.view(torch.int8), *contexts, contexts.pages.stride(0),
        scores, scores.stride(0), tokens, run, HEADS=heads, BLOCK=PREFILL_KEYS, num_warps=4, num_stages=3,
    )  # fmt: skip
    return scores


def _new_scores(weights: torch.Tensor, width: int) -> torch.Tensor:
    # Triton compiles a kernel anew for a stride that is not a multiple of 16.
    return weights.new_empty((len(weights), triton.cdiv(width, 16) * 16))


@triton.jit
def _widen(codes):
    """e4m3 bytes as fp16, exactly, over SHRINK. Ampere has no fp8: move the bits, and leave the exponent's bias."""
    return ((codes.to(tl.int16) << 7) & ~0x4000).to(tl.float16, bitcast=True)


@triton.jit
def _load_keys(cache, pages, position, length):
    exists = position < length
    page = cache + tl.load(pages + position // PAGE, mask=exists, other=0).to(tl.int64) * PAGE_BYTES
    row = position % PAGE
    codes = tl.load((page + row * DIM)[:, None] + tl.arange(0, DIM)[None, :], mask=exists[:, None], other=0)
    scales = tl.load((page + PAGE * DIM).to(tl.pointer_type(tl.float32)) + row, mask=exists, other=0.0)
    return _widen(codes), scales


@triton.jit
def _weigh(keys, query, weight):
    return tl.sum(tl.maximum(tl.dot(keys, query), 0.0) * weight[None, :], 1)


@triton.jit(do_not_specialize=["requests", "lengths", "pages", "pages_stride", "topk"])
def _decode(
    queries, weights, cache, requests, lengths, pages, pages_stride, scores, scores_stride, topk,
    HEADS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    token = tl.program_id(1).to(tl.int64)
    length = tl.load(lengths + token)
    pages += tl.load(requests + token).to(tl.int64) * pages_stride
    head = token * HEADS + tl.arange(0, HEADS)
    query = _widen(tl.load(queries + head[None, :] * DIM + tl.arange(0, DIM)[:, None]))  # [DIM, HEADS]
    weight = tl.load(weights + head) * (SHRINK * SHRINK)
    for first in range(tl.program_id(0) * BLOCK, tl.where(length > topk, length, 0), tl.num_programs(0) * BLOCK):
        position = first + tl.arange(0, BLOCK)
        keys, scales = _load_keys(cache, pages, position, length)
        tl.store(scores + token * scores_stride + position, _weigh(keys, query, weight) * scales, position < length)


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
    keys, scales = _load_keys(cache, pages + tl.load(requests).to(tl.int64) * pages_stride, position, longest)
    scales *= SHRINK
    for token in range(start, stop):
        head = token * HEADS + tl.arange(0, HEADS)
        query = tl.load(queries + head.to(tl.int64)[None, :] * DIM + tl.arange(0, DIM)[:, None])
        row = _weigh(keys, query, tl.load(weights + head)) * scales
        tl.store(scores + tl.cast(token, tl.int64) * scores_stride + position, row, position < longest - (stop - 1 - token))
