from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from yolo9000.training.sampler import JointSampler, multiscale_sizes

lengths = st.lists(st.integers(1, 30), min_size=1, max_size=3)
SIZES = multiscale_sizes(416)


@given(lengths, lengths, st.sampled_from([0.25, 1, 2.5, 4, 9]), st.integers(1, 40), st.integers(0, 1000))
def test_every_batch_holds_the_ratio(detection, classification, ratio, batch, step):
    (plan,) = JointSampler(detection, classification, ratio, SIZES, 0).plans(range(step, step + 1), batch)
    boxed = sum(draw.dataset < len(detection) for draw in plan.draws)
    assert abs(boxed - batch / (1 + ratio)) < 1


@given(lengths, lengths, st.integers(1, 3), st.integers(1, 4), st.integers(1, 3))
def test_ranks_and_passes_share_one_global_batch(detection, classification, share, world, passes):
    def plans(*layout):
        return JointSampler(detection, classification, 4, SIZES, 7).plans(range(8, 13), share * world * passes, *layout)

    together = [(plan.size, draw) for plan in plans() for draw in plan.draws]
    ranks = zip(*(plans(passes, rank, world) for rank in range(world)), strict=True)
    assert [(plan.size, draw) for one_pass in ranks for plan in one_pass for draw in plan.draws] == together


@given(lengths, st.integers(0, 30))
def test_a_resumed_run_goes_on_with_the_same_images(detection, step):
    def plans(start):
        return list(JointSampler(detection, [50], 4, SIZES, 3).plans(range(start, 31), 6))

    assert plans(step) == plans(0)[step:]


def test_the_smaller_side_is_oversampled_evenly():
    sampler = JointSampler([3, 2], [200], 4, SIZES, 0)
    counts = Counter(sampler.draw(position)[:2] for position in range(250))
    assert {count for (dataset, _), count in counts.items() if dataset < 2} == {10}
    assert sorted(index for dataset, index in counts if dataset == 2) == list(range(200))


def test_epochs_and_seeds_differ_in_order_and_augmentation():
    def epoch(seed, number):
        sampler = JointSampler([50], [], 4, SIZES, seed)
        return [sampler.draw(50 * number + place) for place in range(50)]

    epochs = [epoch(0, 0), epoch(0, 1), epoch(1, 0)]
    assert len({tuple(draw.image for draw in draws) for draws in epochs}) == 3
    assert len({draw.seed for draws in epochs for draw in draws}) == 150


def test_either_side_may_be_missing():
    assert {JointSampler([], [4, 4], 4, SIZES, 0).draw(position).dataset for position in range(8)} == {0, 1}


def test_the_size_changes_every_ten_steps_over_the_papers_range():
    sampler = JointSampler([5], [], 4, SIZES, 0)
    sizes = [{sampler.size(step) for step in range(start, start + 10)} for start in range(0, 1000, 10)]
    assert all(len(held) == 1 for held in sizes)
    assert set().union(*sizes) == set(range(320, 609, 32))
