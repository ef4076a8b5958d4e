"""Our tables and machine code, against ORT's own headers and the assembler."""

import re

import pytest

from fixtures.c_api_programs import header
from fixtures.tools import run, tool
from ortdoctor.collect.program.calls.functions import FOLLOWED, TYPES
from ortdoctor.facts.catalog.c_api import functions_of
from ortdoctor.system.linux.process.hooks import x86_64

MACHINE = x86_64.MACHINE


def declarations(version):
    """The result and the parameters of each function in OrtApi, in order."""
    text = run(tool("gcc"), "-E", "-P", header(version))
    members = re.search(r"(?s)struct OrtApi \{(.*?)\n\};", text)[1].split(";")[:-1]
    found = (re.match(r"(?s)\s*(.*?)\( ?\* ?(\w+)\) ?\((.*?)\)", each) for each in members)
    return {each[2]: (each[1], each[3].split(",")) for each in found}


@pytest.mark.full
@pytest.mark.parametrize("version", ["1.16.0", "1.24.2"])
def test_the_table_is_in_the_headers_order(version):
    assert functions_of(int(version.split(".")[1])) == tuple(declarations(version))


@pytest.mark.full
def test_each_parameter_is_where_the_header_has_it():
    declared = declarations("1.24.2")
    assert max(len(parameters) for _, parameters in declared.values()) <= 12
    for name in FOLLOWED.keys() - {"GetApi"}:
        function, (result, parameters) = FOLLOWED[name], declared[name]
        assert len(function.places) == len(parameters), name
        assert function.returns_status == ("OrtStatus" in result), name
        for kind in function.takes:
            assert re.search(rf"{TYPES[kind]} ?\*(?!\*)", parameters[function.places[kind]]), name
        if function.gives:
            assert f"{TYPES[function.gives]}**" in parameters[function.places["result"]], name


@pytest.mark.parametrize("listing", [x86_64.CALL_HOOK, x86_64.LOADER_HOOK], ids=["call", "loader"])
def test_the_hooks_bytes_are_what_their_listing_says(listing, tmp_path):
    lines = (line.partition("|")[2] for line in listing.splitlines())
    source = "\n".join([".intel_syntax noprefix", "start:", *lines, ""])
    run(tool("as"), "-o", tmp_path / "hook.o", stdin=source)
    run(tool("objcopy"), "-Obinary", "-j.text", tmp_path / "hook.o", tmp_path / "hook")
    assert (tmp_path / "hook").read_bytes() == x86_64.assembled(listing)


@pytest.mark.parametrize(
    ("start", "moved"),
    [
        ("55 4889e5 4157 4156", "55 4889e5 4157 e9fbefffff"),  # three pushes and a mov
        ("f30f1efa 488d0500100000 c3", "f30f1efa 488d0500000000 e9fbefffff"),  # the same target
        ("55 e800000000", None),  # a call
        ("31c0 c3 cccc", None),  # it is shorter than a jump
    ],
)
def test_only_a_start_that_is_understood_is_moved(start, moved):
    result = MACHINE.moved_start(bytes.fromhex(start), 0x1000, 0x2000)
    assert result == (moved and bytes.fromhex(moved))


@pytest.mark.parametrize(
    ("code", "has_room"),
    [
        ("c3 66662e0f1f840000000000", True),
        ("f30f1efa c3 55", True),
        ("f3c3 0f1f4000 662e0f1f84", True),  # GCC before 8 wrote `rep ret`
        ("c3 4157 4156", False),  # the next function follows at once, as in musl
        ("c3 90 4157 41", False),
        ("c3 0f1f00 4157", False),
    ],
)
def test_the_loader_is_hooked_only_where_a_jump_overwrites_nothing(code, has_room):
    assert MACHINE.is_empty_function(bytes.fromhex(code)) == has_room
