import struct

import pytest

from netwarden import NetwardenError
from netwarden_nftables.netlink import attribute, attributes
from netwarden_nftables.sets import unpack_elements


@pytest.mark.parametrize("length", [0, 3, 9])
def test_an_attribute_of_an_impossible_length_is_refused(length):
    with pytest.raises(NetwardenError, match="cannot be read"):
        attributes(struct.pack("=HH4x", length, 1))


def test_an_element_without_a_key_is_passed_over():
    keyed = attribute(1, attribute(1, b"\xc0\0\2\1")) + attribute(4, (2500).to_bytes(8))
    elements = attribute(1, attribute(4, bytes(8))) + attribute(1, keyed)
    assert list(unpack_elements({3: elements})) == [(b"\xc0\0\2\1", 2.5, 0, 0, 0)]
