//! What groups, taints and added resources cost, against requests that use none of them.

use apportion_benches::card::{Card, Row};
use apportion_benches::timing::nanos_per_op;
use apportion_engine::policy::AnyFit;
use apportion_engine::{Engine, Kind, PoolId, PoolSpec, RequestBuilder, Schema};

const POOLS: usize = 10_000;
const TWICE: f64 = 0.5;
/// Skipping pools through their labels may cost a fifth of visiting them.
const SKIPPED: f64 = 5.0;
/// The same, but for noise.
const NOTHING: f64 = 0.85;

type Ask = for<'e> fn(RequestBuilder<'e>) -> RequestBuilder<'e>;

pub(super) fn rows(card: &mut Card) {
    let gpus: Ask = |it| it.take("cpu", 1).take("gpu", 2);
    let cores: Ask = |it| it.take("gpu", 2).any("cores", 8);
    card.row("cost/group", TWICE, || {
        let cluster =
            Cluster::new(Schema::standard().to_builder().ids("cores").build().unwrap(), |_| {
                sockets()
            });
        let cases = [
            ("GPUs", gpus),
            ("GPUs and cores", cores),
            ("GPUs, cores and a port", |it| it.take("gpu", 2).any("cores", 8).any("ports", 1)),
        ];
        worst(cases.into_iter().flat_map(|(name, plain)| {
            let rules: [(_, Ask); 2] = [
                ("required", |it| it.same_group("socket")),
                ("preferred", |it| it.prefer_group("socket")),
            ];
            let each = rules.map(|(rule, ask)| {
                compare(
                    &format!("{name}, {rule}"),
                    (&cluster, &|it| ask(plain(it))),
                    (&cluster, &plain),
                )
            });
            each.into_iter().flatten()
        }))
    });
    card.row("cost/toleration", TWICE, || {
        let tainted =
            Cluster::new(Schema::standard(), |_| PoolSpec::new(NODE).taint("reserved", "ml"));
        let plain = Cluster::new(Schema::standard(), |_| NODE.into());
        worst(compare(
            "every pool tainted",
            (&tainted, &|it| gpus(it).tolerate("reserved")),
            (&plain, &gpus),
        ))
    });
    card.row("cost/unnamed-resources", NOTHING, || {
        let [grown, plain] = [(); 2].map(|()| Cluster::new(Schema::standard(), |_| NODE.into()));
        (0..251)
            .for_each(|it| _ = grown.engine.add_resource(&format!("r{it}"), Kind::Scalar).unwrap());
        worst(compare("256 resources", (&grown, &gpus), (&plain, &gpus)))
    });
    card.row("cost/rare-pool", SKIPPED, rare_pool);
}

const NODE: &str = "cpu:64; gpu:8; ports:[8000-8999]";

fn sockets() -> PoolSpec {
    let node = PoolSpec::new(format!("{NODE}; cores:[0-63]"));
    node.group("socket", "cores:[0-31]; gpu:[0-3]").group("socket", "cores:[32-63]; gpu:[4-7]")
}

struct Cluster {
    engine: Engine,
    /// In a random order.
    pools: Vec<PoolId>,
}

impl Cluster {
    fn new(schema: Schema, spec: impl Fn(usize) -> PoolSpec) -> Self {
        let engine = Engine::builder().schema(schema).policy(AnyFit::new(1)).build().unwrap();
        let mut pools: Vec<_> =
            (0..POOLS).map(|it| engine.add_pool(&it.to_string(), spec(it)).unwrap()).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut pools);
        Self { engine, pools }
    }
}

type Case<'a> = (&'a Cluster, &'a dyn for<'e> Fn(RequestBuilder<'e>) -> RequestBuilder<'e>);

/// The nanoseconds for a lease and its release in each case: on named pools, and by search.
fn compare(name: &str, ours: Case<'_>, plain: Case<'_>) -> [(String, Vec<f64>); 2] {
    [("named", true), ("searched", false)].map(|(how, is_named)| {
        let [mut ours, mut plain] = [ours, plain].map(|(Cluster { engine, pools }, ask)| {
            let (request, mut pools) =
                (ask(engine.request()).build().unwrap(), pools.iter().cycle());
            move |calls| {
                for &pool in pools.by_ref().take(calls) {
                    let claim = engine.claim(&request);
                    let grant = if is_named { claim.on(pool) } else { claim }.try_grant().unwrap();
                    engine.release(grant.id()).unwrap();
                }
            }
        });
        (format!("{name}, {how}"), nanos_per_op(&mut [&mut ours, &mut plain]))
    })
}

/// A row for the case with the worst ratio, and a note for each.
fn worst(cases: impl IntoIterator<Item = (String, Vec<f64>)>) -> Row {
    let cases: Vec<_> = cases.into_iter().collect();
    let (_, nanos) =
        cases.iter().max_by(|(_, a), (_, b)| (a[0] / a[1]).total_cmp(&(b[0] / b[1]))).unwrap();
    let row = Row::cost(nanos[0], nanos[1], "ours in the other case", "ns");
    cases.iter().fold(row, |row, (name, nanos)| {
        row.note(format!("{name}: {:.1} against {:.1}", nanos[0], nanos[1]))
    })
}

/// Only the last pool suits, and each request is new, so that the index has remembered nothing. The
/// other case finds the same pool through a filter, which visits each.
fn rare_pool() -> Row {
    let cases: [(_, Ask); 3] = [
        ("the only FPGA", |it| it.take("fpga", 1).tolerate_all()),
        ("the only untainted pool", |it| it.take("cpu", 1)),
        ("the only number so high", |it| it.label_gt("number", POOLS as i64).tolerate_all()),
    ];
    let Cluster { engine, .. } = &Cluster::new(Schema::standard(), |it| {
        PoolSpec::new(NODE).taint("reserved", "").label("number", it.to_string())
    });
    engine.add_resource("fpga", Kind::Scalar).unwrap();
    let last =
        engine.add_pool("last", PoolSpec::new("cpu:1; fpga:1").label("number", "50000")).unwrap();
    let find = |ask: Ask, is_filtered| {
        move |calls| {
            for _ in 0..calls {
                let (request, filter) =
                    (ask(engine.request()).build().unwrap(), |pool| pool == last);
                let claim = engine.claim(&request);
                assert_eq!(
                    if is_filtered { claim.only(&filter) } else { claim }
                        .try_allocate()
                        .unwrap()
                        .pool(),
                    last
                );
            }
        }
    };
    worst(cases.map(|(name, ask)| {
        (
            name.to_owned(),
            nanos_per_op(&mut [&mut find(ask, false), &mut find(|it| it.tolerate_all(), true)]),
        )
    }))
}
