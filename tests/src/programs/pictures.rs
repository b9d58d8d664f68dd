//! The listing, the DOT graph and the page.

use super::*;
use crate::support::{assert_says, gradient_of, ranked, unranked};
use backburn::prelude::*;
use backburn::{Autodiff, checkpoint};

#[test]
fn the_listing_shows_both_passes_and_what_is_saved() {
    let program = function(2, |x| relu(x * 3.0)).gradient(&["y"], &["x"]).unwrap();
    let want = r#"program: 1 feeds, 5 steps, 2 outputs; 8 FLOP, a peak of 24 B with 8 B of feeds
feeds
  %0 = "x" : F32 [2]
forward
  %1 = mul_scalar(value=3.0) %0 : F32 [2]
  %2 = relu %1 : F32 [2]  # saved
backward
  %3 = full(dtype=f32, shape=[2], value=1.0) : F32 [2]
  %4 = relu_backward %2, %3 : F32 [2]
  %5 = mul_scalar(value=3.0) %4 : F32 [2]
outputs
  "y" = %2
  "grad.x" = %5
"#;
    assert_eq!(program.to_string(), want);
}

#[test]
fn a_region_shows_as_recomputed_and_stays_so_when_steps_are_merged() {
    let program = Tracer::<Autodiff<T>>::capture(&Default::default(), |tracer| {
        let x = tracer.placeholder::<1, Float>("x", [64]).require_grad();
        let y = checkpoint(|| x.clone().sin().sin()).sum();
        tracer.output(
            "grad",
            ranked::<Autodiff<T>, 1>(gradient_of::<Autodiff<T>>(&unranked(x), &y.try_backward().unwrap()).unwrap()),
        );
        tracer.output("y", y);
    });
    let program = program.unwrap().deduplicated();
    assert_says(&program, &["= sin %0 : F32 [64]  # recomputes %1"]);
    assert_says(program.dot(), &["\\nrecomputed", "cluster_forward", "cluster_backward"]);
    assert_says(program.html(), &["1 recomputed", "class=timeline"]);
}

#[test]
fn names_stay_text() {
    let name = "a\"];\\N &lt;</li><script>\n\u{1b}[2J\u{202e}";
    let program = capture(|tracer| {
        let x = tracer.placeholder::<1, Float>(name, [1]);
        tracer.output(name, -x);
    });
    let (listing, dot, html) = (program.to_string(), program.dot().to_string(), program.html().to_string());
    for (picture, spelled) in [
        (&listing, r#""a\"];\\N &lt;</li><script>\n\u{1b}[2J\u{202e}""#),
        (&dot, r#"label="\"a\\\"];\\\\N &amp;lt;</li><script>\\n\\u{1b}[2J\\u{202e}\""#),
        (&html, r#""a\"];\\N &amp;lt;&lt;/li&gt;&lt;script&gt;\n\u{1b}[2J\u{202e}""#),
    ] {
        assert_eq!(picture.matches(spelled).count(), 2, "{picture}");
        assert!(!picture.contains(['\u{1b}', '\u{202e}']));
    }
    assert!(!html.contains("<script") && !html.contains("http:") && !html.contains("https:"));
}

#[test]
fn every_link_of_a_large_page_has_its_target() {
    let program = function(4, |x| (0..1000).fold(x, |x, _| x.clone().sin() + x)).gradient(&["y"], &["x"]).unwrap();
    let html = program.html().to_string();
    let numbers = |marker: &str| -> std::collections::BTreeSet<usize> {
        html.split(marker)
            .skip(1)
            .map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap())
            .collect()
    };
    assert_eq!(numbers("id=v").len(), 5002);
    assert_eq!(numbers("href=\"#v"), numbers("id=v"));
    assert!(html.len() < 3 << 20, "{}", html.len());
}

#[test]
fn an_empty_program_has_pictures() {
    let program = capture(|_| {});
    assert_says(format!("{program} {} {}", program.dot(), program.html()), &["0 steps", "digraph", "</html>"]);
}
