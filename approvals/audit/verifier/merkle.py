"""Merkle trees as in RFC 9162, section 2.1."""

from collections.abc import Callable, Sequence
from hashlib import sha256

HASH_SIZE = 32
EMPTY_ROOT = sha256().digest()

Subtree = Callable[[int, int], bytes]
"""Gives the root of the leaves from a start up to, but not including, an end."""


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\0" + data).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def split(size: int) -> int:
    """How many leaves the left subtree takes: the largest power of two below `size`."""
    return 1 << (size - 1).bit_length() - 1


def root(hashes: Sequence[bytes]) -> bytes:
    while len(hashes) > 1:
        odd_one = hashes[len(hashes) & ~1 :]
        hashes = [*map(node_hash, hashes[::2], hashes[1::2]), *odd_one]
    return hashes[0] if hashes else EMPTY_ROOT


def inclusion_proof(index: int, size: int, subtree: Subtree) -> list[bytes]:
    proof, start, end = [], 0, size
    while end - start > 1:
        middle = start + split(end - start)
        if index < middle:
            proof.append(subtree(middle, end))
            end = middle
        else:
            proof.append(subtree(start, middle))
            start = middle
    return proof[::-1]


def root_from(leaf: bytes, index: int, size: int, proof: Sequence[bytes]) -> bytes | None:
    """The root that an inclusion proof leads to, or `None` if it does not fit that place in a tree of that size."""
    if not 0 <= index < size or len(leaf) != HASH_SIZE:
        return None
    roots = _walk(leaf, index, size - 1, proof)
    return roots[1] if roots else None


def is_included(leaf: bytes, index: int, size: int, proof: Sequence[bytes], tree_root: bytes) -> bool:
    return root_from(leaf, index, size, proof) == tree_root


def is_consistent(old_size: int, new_size: int, proof: Sequence[bytes], old_root: bytes, new_root: bytes) -> bool:
    """Whether the new tree only appends to the old one."""
    if not 0 < old_size <= new_size:
        return False
    if old_size == new_size or not proof:
        return old_size == new_size and not proof and old_root == new_root
    first, *rest = [old_root, *proof] if old_size.bit_count() == 1 else proof
    index, last = old_size - 1, new_size - 1
    while index & 1:
        index, last = index >> 1, last >> 1
    return _walk(first, index, last, rest) == (old_root, new_root)


def _walk(start: bytes, index: int, last: int, proof: Sequence[bytes]) -> tuple[bytes, bytes] | None:
    """Climb from a node to the roots of the tree that ends with it and of the whole tree."""
    old = new = start
    for sibling in proof:
        if last == 0:
            return None
        if index & 1 or index == last:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
            while index and not index & 1:
                index, last = index >> 1, last >> 1
        else:
            new = node_hash(new, sibling)
        index, last = index >> 1, last >> 1
    return None if last else (old, new)
