"""The Merkle tree, stored in tiles. Appending and proving touch a few tiles, however large the tree is."""

from collections.abc import Sequence

from approvals.audit.verifier import Invalid, merkle
from approvals.models.log import LogTile

HEIGHT = 8
WIDTH = 1 << HEIGHT


def unpack(hashes: bytes) -> list[bytes]:
    return [hashes[at : at + merkle.HASH_SIZE] for at in range(0, len(hashes), merkle.HASH_SIZE)]


class Tree:
    """The first `size` leaves. Tiles only grow, so it can be read while the sequencer appends."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._tiles: dict[tuple[int, int], list[bytes]] = {}
        self._subtrees: dict[tuple[int, int], bytes] = {}

    def root(self, size: int | None = None) -> bytes:
        size = self.size if size is None else size
        return self.subtree(0, size) if size else merkle.EMPTY_ROOT

    def proof(self, index: int) -> list[bytes]:
        return merkle.inclusion_proof(index, self.size, self.subtree)

    def check_path(self, index: int, root: bytes) -> None:
        """Raises `Invalid` unless the stored hashes lead from this leaf to that root."""
        if not merkle.is_included(self.subtree(index, index + 1), index, self.size, self.proof(index), root):
            raise Invalid("The log's tree does not match its own checkpoint: it was altered in the database.")

    def subtree(self, start: int, end: int) -> bytes:
        if (start, end) not in self._subtrees:
            self._subtrees[start, end] = self._compute(start, end)
        return self._subtrees[start, end]

    def append(self, leaves: Sequence[bytes]) -> None:
        changed: set[tuple[int, int]] = set()
        level, at, hashes = 0, self.size, leaves
        while hashes:
            roots = []
            for index in range(at // WIDTH, (at + len(hashes) - 1) // WIDTH + 1):
                tile = self.tile(level, index)
                tile += hashes[max(index * WIDTH - at, 0) : (index + 1) * WIDTH - at]
                changed.add((level, index))
                if len(tile) == WIDTH:
                    roots.append(merkle.root(tile))
            level, at, hashes = level + 1, at // WIDTH, roots
        self.size += len(leaves)
        LogTile.objects.bulk_create(
            [LogTile(level=level, index=index, hashes=b"".join(self._tiles[level, index])) for level, index in changed],
            update_conflicts=True,
            update_fields=["hashes"],
            unique_fields=["level", "index"],
        )

    def tile(self, level: int, index: int) -> list[bytes]:
        if (level, index) not in self._tiles:
            wanted = min(max((self.size >> HEIGHT * level) - index * WIDTH, 0), WIDTH) * merkle.HASH_SIZE
            stored = LogTile.objects.filter(level=level, index=index).values_list("hashes", flat=True)
            hashes = b"".join(stored) if wanted else b""
            if len(hashes) < wanted:
                raise Invalid(f"Part of the log's tree is missing: tile {index} of level {level}.")
            self._tiles[level, index] = unpack(hashes[:wanted])
        return self._tiles[level, index]

    def _compute(self, start: int, end: int) -> bytes:
        count = end - start
        if count.bit_count() > 1:
            middle = start + merkle.split(count)
            return merkle.node_hash(self.subtree(start, middle), self.subtree(middle, end))
        level = (count.bit_length() - 1) // HEIGHT
        index, first = divmod(start >> HEIGHT * level, WIDTH)
        return merkle.root(self.tile(level, index)[first : first + (count >> HEIGHT * level)])
