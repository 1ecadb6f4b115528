#!/usr/bin/env bash
# Plants bugs in a copy of the engine, one at a time, and fails unless the named test catches each.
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
    local name=$1 file=crates/engine/src/$2 old=$3 new=$4 package=apportion-$5-tests test=$6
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
    if output=$(cargo test --locked --package "$package" --tests \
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

plant "no version bump" mcas/protocol.rs \
    'Word(cell.old).bumped().0' 'cell.old' \
    loom gangs::a_late_helper_of_a_failed_commit_does_no_harm
plant "no clock check" mcas/protocol.rs \
    'self.clock.load(SeqCst) == self.epoch' 'true' \
    loom snapshots::a_snapshot_sees_all_of_a_gang_or_none
plant "following one's own verdict" mcas/protocol.rs \
    'proposed) {' 'proposed).map(|_| proposed) {' \
    loom gangs::a_late_helper_of_a_finished_commit_does_no_harm
plant "markers cleared before effects" mcas/protocol.rs \
    'for effect in' 'cells.clone().for_each(|it| swap(it.word, self.marker.0, it.new)); for effect in' \
    loom leases::release_races_release_of_the_same_lease
plant "no validation of a read" mcas/store.rs \
    'word.load(Relaxed) == found.0' 'true' \
    loom leases::a_read_races_the_reuse_of_its_slot
plant "no fence before validating" mcas/store.rs \
    'fence(Acquire);' '' \
    loom leases::a_read_races_the_reuse_of_its_slot
plant "no fence before rewriting" mcas/descriptor.rs \
    'fence(Release);' '' \
    loom leases::a_read_races_the_reuse_of_its_slot
plant "no slot kept for the cut" mcas/slot.rs \
    '.with_previous(slot), self.previous())' ', slot)' \
    loom snapshots::a_snapshot_sees_no_commit_without_those_before_it
plant "no second look at a lease" allocate/plain.rs \
    'Records::says_live(word, id)' 'true' \
    loom leases::release_races_release_of_the_same_lease
plant "no limbo" cluster/lease/records.rs \
    'stock.limbo.push(index)' 'self.free(stock, index)' \
    loom ledgers::ledger_races_release_and_the_reuse_of_the_record
plant "an epoch of birth that can fall" cluster/lease/records.rs \
    'epoch.max(record.at(BORN))' 'epoch' \
    loom ledgers::a_writer_from_before_the_cut_makes_no_phantom_in_a_ledger
plant "raising that leaves marks" cluster/index/tree.rs \
    '| word & HAS_MISSES)' '| word & (HAS_MISSES | MARK))' \
    loom search::lowering_races_release
plant "marks that name no handle" cluster/index/tree.rs \
    '(handle as u64 + 1) << MARK_SHIFT' '1 << MARK_SHIFT' \
    loom search::two_lowerings_race_a_release
plant "a miss remembered unchecked" cluster/index/tree.rs \
    'if self.children_exclude(node, need)' 'if true' \
    loom search::remembering_a_miss_races_release
plant "lists of labels read at different times" cluster/label/filter.rs \
    'labels.moves.load(SeqCst) == moves' 'true' \
    loom pools::a_pool_that_moves_between_two_allowed_labels_is_found
plant "a relaxed look for waiters" allocate/waiters.rs \
    'self.count.load(SeqCst)' 'self.count.load(crate::sync::Ordering::Relaxed)' \
    loom waiters::waiting_races_release
plant "no count of changes on the free stack" mcas/storage/slab.rs \
    '(top | ROW_MASK).wrapping_add(1)' '0' \
    loom free_stack::a_pop_races_the_return_of_the_same_row
plant "waiting instead of helping" mcas/store.rs \
    'self.help(found)' '()' \
    freeze a_frozen_plain_allocation_stops_nobody

echo "$((planted - failures)) of $planted planted bugs caught"
((planted > 0 && failures == 0))
