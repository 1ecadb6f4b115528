//! The orders. A new one is a variant of [`Order`], and a file here that implements [`Rules`].

mod easy;
mod fair;
mod fcfs;

use crate::backlog::Rules;
use crate::model::options::Order;

pub(crate) fn rules(order: Order) -> &'static dyn Rules {
    match order {
        Order::Fcfs => &fcfs::Fcfs,
        Order::Easy => &easy::Easy,
        Order::Fair => &fair::Fair,
    }
}
