from support.federations import create_weights

from wser.federated.protocol.compression import compress, decompress


def test_compression_rounds_each_delta_to_a_seventh_of_its_groups_largest():
    base, updated = create_weights([1, 1, 1], [2], [3]), create_weights([8, -0.9, 1.4], [5], [4])
    restored = decompress(compress(updated, base), base)
    assert [vector.tolist() for vector in restored] == [[8, -1, 1], [5], [4]]
