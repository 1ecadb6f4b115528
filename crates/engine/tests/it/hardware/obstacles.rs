//! What refusals and explanations say.

use apportion_engine::{ObstacleKind, PoolSpec, RefusalKind};

use super::{engine_of, place};

#[test]
fn refusals_and_explanations_name_the_pool_and_what_stood_in_the_way() {
    let node = PoolSpec::new("gpu:2; ports:[80-81]").label("zone", "a").taint("reserved", "ml");
    let node =
        node.group("socket", "gpu:[0]").group("socket", "gpu:[1]").device_memory("gpu", 1000);
    let (engine, [pool]) = engine_of([node]);
    let any = || engine.request().tolerate("reserved");
    place(&engine, any().exact("ports", 81..=81).apart("db")).unwrap();
    let cases = [
        (engine.request(), RefusalKind::NeverFits, r#"has the taint "reserved=ml""#),
        (
            any().label_gt("zone", 1),
            RefusalKind::NeverFits,
            r#"fails the condition on the label "zone""#,
        ),
        (
            any().take("gpu", 2).same_group("socket"),
            RefusalKind::NeverFits,
            r#"has no "socket" group with room"#,
        ),
        (
            any().device_memory("gpu", 1001),
            RefusalKind::NeverFits,
            "has too few gpu devices with 1001 bytes free",
        ),
        (any().exact("ports", 80..=81), RefusalKind::NotNow, "does not have ports 81 free"),
        (any().apart("db"), RefusalKind::NotNow, r#"has a lease with the tag "db""#),
    ];
    for (request, kind, cause) in cases {
        let request = request.build().unwrap();
        let (named, searched) = (engine.claim(&request).on(pool), engine.claim(&request));
        let explanations = [named, searched].map(|it| it.explain(&engine.snapshot()));
        let refusals = [named, searched].map(|it| it.try_grant().unwrap_err());
        for refusal in refusals.iter().chain(explanations.iter().filter_map(|it| it.refusal())) {
            assert_eq!(refusal.obstacle().unwrap().to_string(), cause);
            assert!(
                refusal.to_string().contains(r#"pool "node-0""#)
                    && refusal.to_string().contains(cause),
                "{refusal}"
            );
        }
        assert_eq!([refusals[0].kind(), explanations[1].refusal().unwrap().kind()], [kind; 2]);
        assert!(
            explanations[1]
                .to_string()
                .ends_with(&format!(r#"1 like pool "node-0", which {cause}"#))
        );
        assert!(explanations[1].obstacles().eq([(refusals[0].obstacle().unwrap(), 1)]));
    }
}

#[test]
fn a_gangs_refusal_names_its_rule() {
    let (engine, [a, b]) =
        engine_of(["a", "b"].map(|rack| PoolSpec::new("cpu:2").label("rack", rack)));
    let three = || engine.request().take("cpu", 1).members(3);
    let cases = [
        (three().within("rack"), ObstacleKind::Within, r#"keep the members within one "rack""#),
        (
            three().distinct_pools(),
            ObstacleKind::DistinctPools,
            "keep the members on distinct pools",
        ),
    ];
    for (request, kind, rule) in cases {
        let request = request.build().unwrap();
        assert_eq!(
            engine.try_allocate(&request).unwrap_err().to_string(),
            format!("no room now in the cluster to {rule}")
        );
        assert_eq!(
            engine.snapshot().explain(&request).refusal().unwrap().obstacle().unwrap().kind(),
            kind
        );
        let named = engine.claim(&request).on_each(&[a, b, b]).try_grant().unwrap_err();
        assert_eq!(named.to_string(), format!(r#"pool "node-1" would not {rule}"#));
    }
}

#[test]
fn a_name_stays_text_in_a_message() {
    let (engine, []) = engine_of([]);
    let pool = engine.add_pool("a\n\"b", PoolSpec::new("cpu:1").taint("x\n", "")).unwrap();
    let refusal =
        engine.claim(&engine.request().build().unwrap()).on(pool).try_grant().unwrap_err();
    assert_eq!(refusal.to_string(), r#"pool "a\n\"b" has the taint "x\n""#);
}
