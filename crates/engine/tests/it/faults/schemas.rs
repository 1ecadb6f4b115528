use apportion_engine::{Engine, Quota, Schema};

#[test]
fn a_resource_of_another_schema_stands_for_its_namesake_or_for_none() {
    let own = Schema::builder()
        .scalar("cpu")
        .scalar("slots")
        .ids("ports")
        .names("nics")
        .devices("gpu")
        .devices("fpga");
    let other = Schema::builder()
        .scalar("seats")
        .scalar("cpu")
        .names("nics")
        .ids("ports")
        .ids("vlans")
        .devices("tpu")
        .devices("gpu");
    let (engine, other) =
        (Engine::builder().schema(own.build().unwrap()).build().unwrap(), other.build().unwrap());
    let [seats, cpu, nics, ports, vlans, tpu, gpu] = other.resources().collect::<Vec<_>>()[..]
    else {
        panic!()
    };
    let pool =
        engine.add_pool("node", "cpu:8; slots:3; ports:[7-9]; nics:{eth0}; gpu:2; fpga:5").unwrap();
    let queue = engine.set_queue("root", Quota::new().max("cpu", 4).max("slots", 1)).unwrap();
    let request =
        engine.request().take_all("cpu:1; ports:1; nics:1; gpu:1; fpga:3").build().unwrap();
    let (lease, snapshot) = (engine.try_allocate(&request).unwrap(), engine.snapshot());
    let (pool, queue, placement) =
        (snapshot.pool(pool).unwrap(), snapshot.queue(queue).unwrap(), &lease.placements()[0]);

    assert_eq!(
        [seats, cpu, ports, vlans, tpu, gpu].map(|it| pool.free_units(it)),
        [0, 70_000, 2, 0, 0, 10_000]
    );
    assert_eq!(
        [seats, cpu].map(|it| (pool.capacity_units(it), pool.used_units(it))),
        [(0, 0), (80_000, 10_000)]
    );
    assert_eq!(
        [seats, cpu].map(|it| (queue.max_units(it), engine.schema().name(it))),
        [(None, ""), (Some(40_000), "cpu")]
    );
    assert_eq!([ports, vlans].map(|it| placement.ids(it).to_string()), ["[7]", "[]"]);
    assert_eq!(
        [tpu, gpu].map(|it| (placement.devices(it).count(), request.asks()[0].devices(it).0)),
        [(0, 0), (1, 1)]
    );
    assert_eq!(engine.names(nics, placement.ids(nics)), ["eth0"]);
}
