import json
import os
import subprocess
import sys
from base64 import b64decode
from hashlib import sha256
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.audit.tree import Tree
from approvals.audit.verifier import Invalid, merkle, notes
from tests.servers import unavailable


def cases(name):
    if not (folder := os.environ.get("MERKLE_VECTORS")):
        unavailable("MERKLE_VECTORS does not name the folder of transparency-dev/merkle's proof vectors")
    found = [json.loads(line) for line in (Path(folder) / f"merkle-{name}.jsonl").read_text().splitlines()]
    assert len(found) == 98
    return [(case, [b64decode(node or "") for node in case["proof"] or ()]) for case in found]


def test_inclusion_agrees_with_the_published_vectors():
    for case, proof in cases("inclusion"):
        leaf, root = (b64decode(case[name] or "") for name in ("leafHash", "root"))
        assert merkle.is_included(leaf, case["leafIdx"], case["treeSize"], proof, root) != case["wantErr"], case


def test_consistency_agrees_with_the_published_vectors():
    for case, proof in cases("consistency"):
        roots = (b64decode(case[name] or "") for name in ("root1", "root2"))
        assert merkle.is_consistent(case["size1"], case["size2"], proof, *roots) != case["wantErr"], case


def half(size):
    return max(2**power for power in range(size.bit_length()) if 2**power < size)


def naive_root(items):
    if len(items) < 2:
        return sha256(b"".join(b"\0" + item for item in items)).digest()
    left = half(len(items))
    return sha256(b"\1" + naive_root(items[:left]) + naive_root(items[left:])).digest()


def naive_path(index, items):
    if len(items) == 1:
        return []
    left = half(len(items))
    if index < left:
        return [*naive_path(index, items[:left]), naive_root(items[left:])]
    return [*naive_path(index - left, items[left:]), naive_root(items[:left])]


def naive_consistency(size, items, whole=True):
    if size == len(items):
        return [] if whole else [naive_root(items)]
    left = half(len(items))
    if size <= left:
        return [*naive_consistency(size, items[:left], whole), naive_root(items[left:])]
    return [*naive_consistency(size - left, items[left:], False), naive_root(items[:left])]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.binary(max_size=4), min_size=1, max_size=70), st.data())
def test_roots_and_proofs_agree_with_a_naive_tree(items, data):
    index, size = data.draw(st.integers(0, len(items) - 1)), len(items)
    leaves, root = [merkle.leaf_hash(item) for item in items], naive_root(items)
    proof = merkle.inclusion_proof(index, size, lambda start, end: merkle.root(leaves[start:end]))
    assert (merkle.root(leaves), proof) == (root, naive_path(index, items))
    assert merkle.is_included(leaves[index], index, size, proof, root)
    assert not merkle.is_included(merkle.leaf_hash(b"another"), index, size, proof, root)
    growth = naive_consistency(index + 1, items)
    assert merkle.is_consistent(index + 1, size, growth, naive_root(items[: index + 1]), root)
    assert not merkle.is_consistent(index + 1, size, growth, naive_root([b"another", *items[1 : index + 1]]), root)


@pytest.mark.django_db
def test_the_stored_tree_agrees_with_a_naive_one_across_tile_boundaries():
    items = [b"%d" % number for number in range(66_000)]
    leaves, size = [merkle.leaf_hash(item) for item in items], 0
    for grown in (1, 255, 256, 257, 512, 1030, 65_535, 65_536, 66_000):
        Tree(size).append(leaves[size:grown])
        size, tree = grown, Tree(grown)
        assert tree.root() == (naive_root(items[:size]) if size < 2000 else merkle.root(leaves[:size]))
        for index in (0, size // 2, size - 1):
            assert merkle.is_included(leaves[index], index, size, tree.proof(index), tree.root())
    assert Tree(size).root(1030) == naive_root(items[:1030])


def test_a_note_verifies_among_signatures_by_strangers_and_only_unchanged():
    ours, theirs = notes.Signer("ours", b"1" * 32), notes.Signer("theirs", b"2" * 32)
    text = "first\n\nlast\n"
    note = theirs.sign(text) + ours.sign(text).rpartition("\n\n")[2]
    key = notes.PublicKey.parse(str(ours.public))
    assert notes.verify(note, [key]) == text
    for changed in (note.replace("first", "First"), note[:-1], note.replace("\n", "\r\n"), theirs.sign(text), ""):
        with pytest.raises(Invalid):
            notes.verify(changed, [key])


def test_a_key_id_is_the_one_that_c2sp_defines():
    key = notes.Signer("example.test/log", b"3" * 32).public
    expected = sha256(b"example.test/log\n\x01" + key.raw).hexdigest()[:8]
    assert str(key).split("+", 2) == ["example.test/log", expected, notes.encode(b"\x01" + key.raw)]


def test_the_verifier_loads_no_django():
    probe = "import sys, approvals.audit.verifier.cli; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0
