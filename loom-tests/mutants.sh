#!/usr/bin/env bash
# Plants bugs in a copy of the source, one at a time, and fails unless the named test catches each.
# With arguments, plants only the bugs whose names contain one of them.
set -euo pipefail
shopt -u patsub_replacement 2>/dev/null || true

root=$(cd "$(dirname "$0")/.." && pwd)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
tar -C "$root" --exclude=./target --exclude=./.git -cf - . | tar -C "$copy" -xf -
cd "$copy"
# Cargo remembers the engine's files by absolute path, and might take an earlier build for this one.
touch loom-tests/use_shim.rs

# Dependencies are shared with the ordinary build. The mutants get a profile of their own, so that
# they compile quickly and never take the place of an ordinary artifact.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target} CARGO_INCREMENTAL=1 RUST_BACKTRACE=0
wanted=("$@")
planted=0
failures=0

fail() {
    echo "FAILED   $1"
    failures=$((failures + 1))
}

# plant NAME FILE OLD NEW SUITE TEST: OLD must occur once in FILE.
plant() {
    local name=$1 file=crates/engine/src/$2 old=$3 new=$4 package=apportion-$5-tests test=$6 features=
    [[ $5 != scheduler ]] || file=crates/scheduler/src/$2 package=apportion-scheduler features=journal
    local word source output chosen=$((${#wanted[@]} == 0))
    for word in ${wanted[@]+"${wanted[@]}"}; do [[ $name != *"$word"* ]] || chosen=1; done
    ((chosen)) || return 0
    planted=$((planted + 1))

    source=$(<"$file")
    if [[ $source != *"$old"* || $source == *"$old"*"$old"* ]]; then
        fail "$name: $file does not have exactly one \`$old\`"
        return
    fi
    printf '%s\n' "${source%%"$old"*}$new${source#*"$old"}" >"$file"
    if output=$(cargo test --locked --package "$package" --features "$features" --tests \
        --config "profile.dev.package.$package.opt-level=0" \
        --config "profile.dev.package.$package.debug=false" \
        -- --exact "$test" --nocapture 2>&1); then
        fail "$name: $test passes, or does not exist"
    elif [[ $output != *"running 1 test"*"panicked at"* || $output == *"spare proxies"* ]]; then
        echo "$output" | tail -n 30
        fail "$name: $test did not get to judge it"
    else
        echo "caught   $name: $(echo "$output" | sed -n '/panicked at/{n;p;}' | sed -n 1p | cut -c 1-90)"
    fi
    printf '%s\n' "$source" >"$file"
}

# Commits
plant "no version bump" mcas/protocol.rs \
    'old.bumped().0' 'old.0' \
    loom gangs::a_late_helper_of_a_failed_commit_does_no_harm
plant "no clock check" mcas/protocol.rs \
    'self.store.clock() == self.epoch' 'true' \
    loom snapshots::a_snapshot_sees_all_of_a_gang_or_none
plant "following one's own verdict" mcas/protocol.rs \
    'proposed) {' 'proposed).map(|_| proposed) {' \
    loom gangs::a_late_helper_of_a_finished_commit_does_no_harm
plant "a helper that skips the effects" mcas/protocol.rs \
    '(0..outline.effects).map_while' '(0..0).map_while' \
    loom leases::release_races_release_of_the_same_lease
plant "a helper that only fails commits" mcas/protocol.rs \
    'commit.decide(targets) != Outcome::Committed' \
    '(Commit { epoch: !0, ..commit }).decide(targets) != Outcome::Committed' \
    freeze a_reader_finishes_a_frozen_commit_rather_than_failing_it
plant "waiting instead of helping" mcas/store.rs \
    'Commit::help(self, found)' '()' \
    freeze a_frozen_plain_allocation_stops_nobody
plant "going home while another writes there" mcas/writer.rs \
    'Acquire, Relaxed).is_ok()' 'Acquire, Relaxed).is_ok() || true' \
    loom helping::a_late_owner_does_not_overwrite_what_came_after

# Reads
plant "no validation of a read" mcas/store.rs \
    'word.load(Relaxed) == found.0' 'true' \
    loom helping::a_cell_comes_home_while_it_is_read
plant "no fence before validating" mcas/store.rs \
    $'fence(Acquire);\n    word.load' 'word.load' \
    loom snapshots::a_snapshot_sees_all_of_a_gang_or_none
plant "no fence before rewriting" mcas/writer.rs \
    $'fence(Release);\n            for' 'for' \
    loom snapshots::a_snapshot_sees_all_of_a_gang_or_none
plant "an object read without validation" mcas/store.rs \
    '&& found.is_current()' '' \
    loom labels::a_labelled_search_races_the_redefinition_of_two_pools

# Leases and snapshots
plant "no image kept for the cut" mcas/writer.rs \
    'is_scanning.then_some(epoch)' 'None' \
    loom snapshots::a_snapshot_sees_no_commit_without_those_before_it
plant "a helper that forgets the kept image" mcas/protocol.rs \
    'line.word.store(kept.into(), Relaxed)' 'line.word.store(0, Relaxed)' \
    loom snapshots::a_snapshot_sees_all_of_a_gang_or_none
plant "no second look at a lease" allocate/fast/end.rs \
    $'require(lease.seems_live())?;\n    let charge' 'let charge' \
    loom leases::release_races_release_of_the_same_lease
plant "no limbo" mcas/limbo.rs \
    'born < epoch &&' 'false &&' \
    loom ledgers::ledger_races_release_and_the_reuse_of_the_record

# Dirty marks
plant "a branch left to whoever marked the leaf" mcas/dirty.rs \
    'set(&self.branches, child as usize / FANOUT);' \
    'if self.leaves[child as usize / FANOUT].load(SeqCst) & CHILDREN == 1 << (child as usize % FANOUT) { set(&self.branches, child as usize / FANOUT); }' \
    loom watches::a_thread_sees_its_own_change_beside_another_in_the_same_leaf
plant "a scanner that keeps the mark of a later change" snapshot/mirror.rs \
    'marks.inspect(|it| it.set(child));' '' \
    loom journals::a_record_races_an_allocation_and_the_next_has_whatever_it_missed
plant "a helper that marks no record" mcas/protocol.rs \
    'store.apply(effect, store.records.row(effect.record));' \
    'swap(&store.records.row(effect.record).word, effect.old, effect.new);' \
    freeze a_frozen_allocation_hides_from_no_journal
plant "marks without generations" mcas/dirty.rs \
    'found & !CHILDREN == seen.0' 'seen != Seen::default()' \
    loom watches::two_readers_both_see_a_change_that_only_one_can_clear
plant "an empty place under a later version" cluster/live.rs \
    '(main.version(), look(None))' '(self.store.version(Cell::pool(pool)), look(None))' \
    loom watches::a_pool_that_fills_a_place_while_it_is_seen_empty_is_shown_by_the_next_look

# Pages
plant "a page left out of its commit" allocate/fast/commit.rs \
    '&[main, page]' '&[main]' \
    loom ports::two_requests_for_any_port_get_different_ones
plant "a view of pages of different times" cluster/live.rs \
    $'main.is_current()\n                    .then(' 'true.then(' \
    loom ports::a_view_has_a_pool_and_its_pages_at_one_instant
plant "a clash of ports left unvalidated" cluster/transaction/pools.rs \
    $'= refusal {\n            self.vouch_for(pool.index);' '= refusal {' \
    loom ports::a_resize_that_loses_its_port_takes_another

# Credit
plant "a refusal without a recall" cluster/transaction/queues.rs \
    'self.recall(above);' '' \
    loom credit::credit_in_another_wallet_causes_no_refusal
plant "a refusal from unvalidated wallets" mcas/cell.rs \
    'self.column() <= ACCOUNT' 'self.column() == ACCOUNT' \
    loom credit::a_recall_is_not_misled_by_a_lease_that_moves_between_wallets
plant "a wallet that its accounts do not count" cluster/queue/wallet.rs \
    'set_flags(account, flags(account) + 1);' '' \
    loom credit::no_credit_is_spent_after_the_maximum_has_fallen

# Search and labels
plant "raising that leaves marks" cluster/index/tree.rs \
    '| word & HAS_MISSES)' '| word & (HAS_MISSES | MARK))' \
    loom search::lowering_races_release
plant "marks that name no handle" cluster/index/tree.rs \
    '(handle as u64 + 1) << MARK_SHIFT' '1 << MARK_SHIFT' \
    loom search::two_lowerings_race_a_release
plant "a miss remembered unchecked" cluster/index/tree.rs \
    'if check() {' 'if true {' \
    loom search::remembering_a_miss_races_release
plant "sets of labels read at different times" cluster/label/table.rs \
    'self.relabelling.load(SeqCst) == before' 'true' \
    loom labels::a_pool_that_moves_between_two_allowed_labels_is_found
plant "sets trusted for a pool that is changing" cluster/label/table.rs \
    '(changing != Some(pool))' 'true' \
    loom labels::whoever_has_seen_a_label_go_gets_nothing_under_it
plant "labels left to the search" allocate/fast/begin.rs \
    'require(cluster.has_labels(' 'require(order.pool_of(ask, 0).is_none() || cluster.has_labels(' \
    loom labels::nothing_is_granted_under_a_label_that_has_gone

# Hardware
plant "a first taint that goes unannounced" cluster/label/table.rs \
    $'self.taints.announce(has);\n        let result = commit();' \
    $'let result = commit();\n        self.taints.announce(has);' \
    loom hardware::whoever_has_seen_the_first_taint_gets_nothing_on_its_pool
plant "a refusal from a group of different times" cluster/live.rs \
    'Some(false) if main.is_current()' 'Some(false)' \
    loom hardware::a_search_is_not_misled_by_a_lease_that_moves_between_groups
plant "separate leases whose records are recycled" cluster/transaction/leases.rs \
    'records.stage_another(' 'records.stage(' \
    loom hardware::a_ledger_sees_all_of_a_gangs_separate_leases_or_none
plant "a late gang that lists only its first lease" cluster/transaction/leases.rs \
    'born.iter().copied()' 'born.iter().copied().take(1)' \
    loom hardware::a_removal_loses_only_the_separate_lease_that_is_on_its_pool
plant "a snapshot with too old a schema" cluster/additions.rs \
    'it.epoch < cut' 'it.epoch + 1 < cut' \
    loom hardware::a_ledger_has_every_resource_that_its_leases_hold

# Waiters, keys, removal and spare rows
plant "a relaxed look for waiters" allocate/waiters.rs \
    'asleep.load(SeqCst)' 'asleep.load(crate::sync::Ordering::Relaxed)' \
    loom waiters::waiting_races_release
plant "a last round that is skipped" allocate/waiters.rs \
    '1..=ROUNDS' '1..ROUNDS' \
    loom waiters::two_releases_wake_two_waiters
plant "a key's reuse that goes unseen" allocate/keys.rs \
    '| shard.inserts' '| shard.leases.len() as u64' \
    loom keys::a_keyed_call_is_not_refused_because_of_its_keys_lease
plant "a late gang that does not list itself" cluster/transaction/leases.rs \
    '.any(is_late)' '.all(is_late)' \
    loom removal::a_gang_that_begins_during_the_scan_is_lost_too
plant "no count of changes on the free stack" mcas/storage/slab.rs \
    '(top | ROW_MASK).wrapping_add(1)' '0' \
    loom free_stack::a_pop_races_the_return_of_the_same_row

# The scheduler's promises
unlike=tests::reference::unlike_jobs_start_in_the_order_of_the_reference_and_reserved_times_are_true
plant "scheduler: nobody is first in line" reserve/appoint.rs \
    'self.wait_for_pools(cache, backlog, first);' '' \
    scheduler promises::nobody_starves
plant "scheduler: a reservation that never moves" reserve/plan.rs \
    'if self.review_at < now {' 'if { self.review_at = Duration::MAX; false } {' \
    scheduler starvation::a_service_costs_a_large_job_only_its_own_node
plant "scheduler: room that is given up unseen" reserve/table.rs \
    'Site::Pool(pool) => cluster.mark_changed(pool),' 'Site::Pool(_) => {}' \
    scheduler promises::no_room_idles_and_every_reason_is_true
plant "scheduler: a job that hides those behind it" preempt/timers.rs \
    'due.dedup();' 'due.truncate(1);' \
    scheduler promises::a_guarantee_comes_back_with_the_least_harm_and_preemption_rests
plant "scheduler: a preemptor's port that others may take" preempt/nominations.rs \
    'in &moves.stuck {' 'in &moves.stuck[..0] {' \
    scheduler preemption::nobody_takes_the_port_or_device_that_a_preemptor_counts_on
crowd=preemptors::no_victim_stops_in_vain_and_no_preemptor_is_overlooked
plant "scheduler: a preemptor that takes another's port" cycle/handover.rs \
    'if moves.stuck.is_empty()' 'if true' \
    scheduler "$crowd"
plant "scheduler: a preemptor that moves into another's room" cycle/handover.rs \
    '&& !is_contested(pool)' '&& (!is_contested(pool) || true)' \
    scheduler "$crowd"
plant "scheduler: preemptors that wait for each other's victims" cycle/handover.rs \
    'hand_over(job, &stopped)' 'hand_over(job, &stopped[..0])' \
    scheduler "$crowd"
plant "scheduler: preemptors that count on the same device" preempt/assignment.rs \
    'self.all.iter().map(|(_, it)| &it.pinned)' 'self.all.iter().map(|(_, it)| &it.pinned).take(0)' \
    scheduler "$crowd"
plant "scheduler: victims that are chosen as if other preemptors took no device" preempt/trial.rs \
    'it.add_devices(&mut balance.demand)' 'it.add_devices(&mut balance.demand.clone())' \
    scheduler preemptors::a_share_does_not_count_on_the_device_that_is_being_freed_for_another
plant "scheduler: a preemptor that counts on a reprieved victim" cycle/handover.rs \
    'doubted.pop_first()' 'doubted.pop_first().filter(|_| false)' \
    scheduler preemptors::no_preemptor_goes_on_counting_on_a_reprieved_victim
plant "scheduler: priorities that do no harm" preempt/candidates.rs \
    'unpreemptible, priority }' 'unpreemptible, priority: 0 }' \
    scheduler promises::a_guarantee_comes_back_with_the_least_harm_and_preemption_rests
plant "scheduler: a search that ignores the changed pools" cycle/backfill.rs \
    '|| rooms.admit(cache, need))' '|| rooms.admit(cache, need) || true)' \
    scheduler promises::a_pass_tries_no_more_jobs_when_more_wait
plant "scheduler: a search that ignores what holders keep of a limit" reserve/limits.rs \
    'Counted::All => true' 'Counted::All => false' \
    scheduler promises::a_pass_does_not_visit_the_jobs_that_a_reservation_keeps_out_of_a_maximum
plant "scheduler: jobs that are tried though their port is taken" reserve/rooms.rs \
    'self.may_have(cache, key, at)' 'self.may_have(cache, key, at) || true' \
    scheduler promises::a_pass_tries_few_jobs_that_a_label_or_a_port_keeps_from_a_pool
plant "scheduler: racks that are known only by their first and last pool" cache/cluster/selectors.rs \
    '1 << (8 + key.index() % 56)' '1 << 8' \
    scheduler cache::cluster::selectors::tests::a_pool_meets_its_own_rack_and_few_others_that_lie_around_it
plant "scheduler: a pinned job that misses its pool's room" cycle/backfill.rs \
    'unblock_pinned(|_, _| true)' 'unblock_pinned(|_, _| false)' \
    scheduler tests::reference::pinned_jobs_start_in_the_order_of_the_reference
plant "scheduler: a holder that its own reservation hides" cycle/backfill.rs \
    'is(need::READY) || may_fit()' 'may_fit()' \
    scheduler tests::reference::pinned_jobs_start_in_the_order_of_the_reference
plant "scheduler: a pinned job that is never first in line" cycle/schedule.rs \
    'pool: Some(pool)' 'pool: None' \
    scheduler starvation::each_of_many_hosts_is_kept_for_the_large_job_that_is_pinned_to_it
plant "scheduler: gangs that are refused one by one" reserve/refusals.rs \
    '!it.admits(need)' '!it.admits(need) && false' \
    scheduler promises::a_pass_tries_few_of_many_unlike_gangs
plant "scheduler: refusals that block nobody where there are several holders" cycle/blocked.rs \
    'backlog.precedes(cache, holder, job)' 'backlog.precedes(cache, holder, job) && false' \
    scheduler promises::the_first_pass_leaves_few_of_limited_users_jobs_to_be_tried_later
plant "scheduler: a reason that names the wrong job" cycle/status.rs \
    'Reason::KeptFor(other)' 'Reason::KeptFor(record.id)' \
    scheduler promises::no_room_idles_and_every_reason_is_true
plant "scheduler: equals that do not take turns" order/fair.rs \
    'turn: queue.turn, ..*best' 'turn: 0, ..*best' \
    scheduler tests::reference::jobs_of_one_size_start_in_the_order_of_the_reference
plant "scheduler: a reservation that is due too soon" reserve/forecast.rs \
    'due.and(end));' 'due.filter(|_| end.is_some()));' \
    scheduler "$unlike"
plant "scheduler: a reservation that binds a job ahead of its holder" cycle/backfill.rs \
    '!it.passes(holder))' '!it.passes(holder)) || true' \
    scheduler "$unlike"
plant "scheduler: a job with no reservation that loses its turn" cycle/schedule.rs \
    '|| may_fit(need)' '|| may_fit(need) && false' \
    scheduler "$unlike"
plant "scheduler: a preemptor's new devices that no record holds" preempt/nominations.rs \
    'self.touch(job);' '' \
    scheduler records::records_miss_no_change_among_preemptors
plant "scheduler: victims that do not make up for an overfull pool" reserve/table.rs \
    'units::add(&mut self.demand, excess);' '' \
    scheduler changes::victims_make_up_for_what_a_pool_holds_beyond_its_capacity
plant "scheduler: a queue that stays barred after its node has gone" preempt/displaced.rs \
    '.any(has_fallen)' '.any(|it| has_fallen(it) && false)' \
    scheduler changes::shares_even_out_again_when_a_node_goes

echo "$((planted - failures)) of $planted planted bugs caught"
((planted > 0 && failures == 0))
