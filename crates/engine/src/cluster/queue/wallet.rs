//! The arithmetic of credit. The [module above](super) says why it is sound.
//!
//! A wallet's words are its credit, and its count of leases is how many more it has begun than
//! ended. An account's flags are `is_paused:1 | count:12`: how many wallets are open at or below
//! it, or after a recall, how many more charges it takes before it lends again.

use crate::cluster::amounts::{add, covers, give_back, subtract, take};
use crate::cluster::status::{FLAGS_SHIFT, State, Status, count_leases};
use crate::mcas::{Image, Words};
use crate::model::limits::low_bits;

const COUNT: u64 = low_bits(12);
const IS_PAUSED: u64 = COUNT + 1;
/// A recall reads every queue below, and this many charges share its cost.
const PAUSE: u64 = 1024;
/// The first wallet gets a sixteenth of the headroom, and later ones less.
const LOAN_SHIFT: u32 = 4;
/// So that the most wallets cannot drain an account that has no maximum.
const LARGEST_LOAN: u64 = 1 << 46;
/// A wallet that has ended this many more leases than it began is hoarding credit.
const MOST_REFUNDS: i64 = 256;

#[inline(always)]
pub(crate) fn is_open(wallet: &Image) -> bool {
    Status::of(wallet).state == State::Open
}

/// Pays for a lease of the queue of this `generation`, if the wallet can.
#[inline(always)]
pub(crate) fn pay(wallet: &mut Image, generation: u32, units: &Words) -> bool {
    let can_pay = Status::of(wallet).is_open(generation) && covers(&wallet.words, units);
    if can_pay {
        take(wallet, units);
    }
    can_pay
}

/// Takes back what a lease of its queue held, if the wallet is to.
#[inline(always)]
pub(crate) fn refund(wallet: &mut Image, units: &Words) -> bool {
    let accepts = is_open(wallet) && Status::of(wallet).signed_leases() > -MOST_REFUNDS;
    if accepts {
        give_back(wallet, units);
    }
    accepts
}

#[inline]
fn flags(account: &Image) -> u64 {
    account.header >> FLAGS_SHIFT
}

#[inline]
fn set_flags(account: &mut Image, flags: u64) {
    account.header =
        account.header & low_bits(FLAGS_SHIFT) | (flags & (IS_PAUSED | COUNT)) << FLAGS_SHIFT;
}

/// The wallets that are open at or below an account.
#[inline]
pub(crate) fn open_count(account: &Image) -> u64 {
    Some(flags(account)).filter(|flags| flags & IS_PAUSED == 0).unwrap_or(0)
}

/// Stops an account that has no open wallets from lending, for a while.
pub(crate) fn pause(account: &mut Image) {
    set_flags(account, IS_PAUSED | PAUSE);
}

/// Charges a lease to an account's first line, and not through a wallet.
#[inline]
pub(crate) fn charge_directly(account: &mut Image, units: &Words) {
    take(account, units);
    match flags(account) {
        IS_PAUSED => set_flags(account, 0),
        paused @ IS_PAUSED.. => set_flags(account, paused - 1),
        _ => {}
    }
}

/// The credit that all these accounts can spare, if it would pay for a few leases of `units`.
#[inline]
pub(crate) fn loan<'a>(accounts: impl Iterator<Item = &'a Image>, units: &Words) -> Option<Words> {
    let mut loan = Words::default().map(|_| LARGEST_LOAN);
    for account in accounts {
        let is_overdrawn = account.words.iter().any(|&headroom| (headroom as i64) < 0);
        if is_overdrawn || flags(account) >= COUNT || Status::of(account).state != State::Open {
            return None;
        }
        let shift = LOAN_SHIFT + (flags(account) + 1).ilog2();
        loan = std::array::from_fn(|at| loan[at].min(account.words[at] >> shift));
    }
    covers(&loan.map(|credit| credit / 2), units).then_some(loan)
}

/// A wallet with a new `loan`, which each account above it is to [`lend`].
pub(crate) fn opened(generation: u32, loan: Words) -> Image {
    let mut wallet = Image { header: 0, words: loan };
    Status { state: State::Open, generation, leases: 0 }.write(&mut wallet);
    wallet
}

pub(crate) fn lend(account: &mut Image, loan: &Words) {
    subtract(&mut account.words, loan);
    set_flags(account, flags(account) + 1);
}

/// The reverse of `lend`, for a `wallet` that is being closed.
pub(crate) fn repay(account: &mut Image, wallet: &Image) {
    add(&mut account.words, &wallet.words);
    count_leases(account, Status::of(wallet).signed_leases());
    set_flags(account, flags(account).wrapping_sub(1));
}
