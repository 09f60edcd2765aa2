"""A Bloom filter of a conversation's idempotency records, so that a new key needs no lookup."""

from typing import NamedTuple

# With two bits for each key, one lookup in 20 is needless at 1,000 keys, and two in five at 4,000.
_BIT_COUNT = 8192


def _compute_mask(record_id: str) -> int:
    """`record_id` ends in a hash, in hexadecimal."""
    return 1 << int(record_id[-4:], 16) % _BIT_COUNT | 1 << int(record_id[-8:-4], 16) % _BIT_COUNT


class KeyFilter(NamedTuple):
    bits: int = 0

    def add_record(self, record_id: str) -> KeyFilter:
        return KeyFilter(self.bits | _compute_mask(record_id))

    def may_contain(self, record_id: str) -> bool:
        mask = _compute_mask(record_id)
        return self.bits & mask == mask
