//! The differ is held to its meaning, on random schemas. `COMPAT_CASES=100000` runs more of them.

use fastrand::Rng;

use super::*;

const VALUES: usize = 120;

fn cases(usual: u64) -> u64 {
    std::env::var("COMPAT_CASES").map_or(usual, |cases| cases.parse().expect("a number"))
}

/// Without any member of these names, at any depth.
fn without(value: &mut Value, names: &[&str]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| without(item, names)),
        Value::Object(members) => {
            members.retain(|name, _| !names.contains(&name.as_str()));
            members.values_mut().for_each(|member| without(member, names));
        }
        _ => {}
    }
}

#[test]
fn what_is_called_compatible_loses_no_value_and_every_example_holds() {
    let [mut compatible, mut shown, mut unshown, mut undecided, mut tried] = [0; 5];
    for seed in 0..cases(1000) {
        let rng = &mut Rng::with_seed(seed);
        let one = random::document(rng);
        let mut other = one.clone();
        (0..rng.usize(1..3)).for_each(|_| random::edit(rng, &mut other));
        let (old, new) = if rng.bool() { (&one, &other) } else { (&other, &one) };
        for (flow, sender, receiver) in [(Flow::Input, old, new), (Flow::Output, new, old)] {
            let found = compare(old, new, flow);
            assert_examples_hold(old, new, flow, &found);
            if !is_compatible(&found) {
                let is_breaking = found.iter().any(|it| it.impact == Impact::Breaking);
                *match found.iter().any(|it| it.example.is_some()) {
                    true => &mut shown,
                    false if is_breaking => &mut unshown,
                    false => &mut undecided,
                } += 1;
                continue;
            }
            compatible += 1;
            let optional = found.iter().filter(|it| it.account == "is new, and optional");
            let optional = Vec::from_iter(optional.filter_map(|it| it.pointer.rsplit('/').next()));
            let (sends, takes) = (check(sender), check(receiver));
            for _ in 0..VALUES {
                let mut value =
                    json!({"a": random::fitting(rng, &sender["properties"]["a"], sender, 3)});
                without(&mut value["a"], &optional);
                if sends.is_valid(&value) {
                    tried += 1;
                    assert!(
                        takes.is_valid(&value),
                        "seed {seed}, {flow:?}: {value} is lost\n{old}\n{new}"
                    );
                }
            }
        }
    }
    println!(
        "{compatible} compatible ({tried} values), {shown} shown, {unshown} breaking with no example, {undecided} undecided"
    );
    // A differ that never commits itself would pass the rest.
    let all = compatible + shown + unshown + undecided;
    assert!(
        compatible * 3 > all && shown * 5 > all && undecided * 12 < all && tried > compatible * 30
    );
}

#[test]
fn a_random_respelling_never_breaks_and_is_nearly_always_no_change() {
    let (cases, mut noticed) = (cases(1000), Vec::new());
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let old = random::document(rng);
        let mut new = old.clone();
        (0..3).for_each(|serial| random::respell(rng, &mut new, serial));
        for flow in [Flow::Input, Flow::Output] {
            let found = compare(&old, &new, flow);
            let story = || format!("seed {seed}, {flow:?}\n{old}\n{new}\n{found:?}");
            assert!(found.iter().all(|it| it.impact != Impact::Breaking), "{}", story());
            noticed.extend(found.first().map(|_| story()));
        }
    }
    println!("{} of {} respellings were noticed", noticed.len(), 2 * cases);
    assert!(noticed.len() as u64 * 80 <= cases, "{}", noticed[..noticed.len().min(8)].join("\n\n"));
}
