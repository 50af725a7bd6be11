import asyncio

from evalkit.workflows.cluster.batches import Batches


def run_through_batches(seconds_of, threads, concurrency):
    """Returns the size of each batch, the most batches that ran at once, and how many calls to queue."""
    sizes, running, most = [], 0, 0

    async def run(calls):
        nonlocal running, most
        running += 1
        most = max(most, running)
        await asyncio.sleep(0)
        running -= 1
        # As a worker does, stop after the first slow call.
        done = next((n + 1 for n, call in enumerate(calls) if seconds_of(call) > 1), len(calls))
        sizes.append(done)
        return [-call for call in calls[:done]], sum(map(seconds_of, calls[:done]))

    async def call_all():
        batches = Batches(run, threads, concurrency)
        return await asyncio.gather(*map(batches.call, range(1000))), batches.calls_to_queue()

    results, queue = asyncio.run(call_all())
    assert results == [-call for call in range(1000)]
    return sizes, most, queue


def test_quick_calls_fill_batches_larger_than_the_concurrency():
    sizes, most, queue = run_through_batches(lambda _: 1e-4, threads=2, concurrency=4)
    assert max(sizes) > 4 >= most
    assert queue > 4


def test_calls_that_turn_slow_are_handed_back_and_go_alone():
    sizes, most, queue = run_through_batches(lambda call: 5 if call > 500 else 1e-4, threads=2, concurrency=4)
    assert sum(sizes) == 1000
    assert (set(sizes[-400:]), most, queue) == ({1}, 4, 0)


def test_no_more_is_queued_on_a_cluster_with_more_threads_than_the_concurrency():
    assert run_through_batches(lambda _: 1e-4, threads=8, concurrency=4)[2] == 0
