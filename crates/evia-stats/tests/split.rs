//! The rows that a split gives each member, against its weights.

use evia_stats::Split;

#[test]
fn each_member_repeats_a_row_by_its_weight_and_holds_out_the_others() {
    for (rows, members) in [(1, 8), (2, 3), (40, 1), (500, 8), (50, 64)] {
        let split = Split::random(rows, members, 0.25, 7);
        assert!(split.is_valid(members));
        for (member, (fold, weights)) in split.folds().iter().zip(split.weights.chunks(rows)).enumerate() {
            for (row, held_out) in split.held_out().into_iter().enumerate() {
                assert_eq!(fold.training.iter().filter(|&&it| it == row).count(), usize::from(weights[row]));
                assert_eq!([fold.validation.contains(&row), held_out >> member & 1 == 1], [weights[row] == 0; 2]);
            }
        }
    }
    assert_eq!(Split::random(40, 1, 0.25, 7).folds()[0].validation.len(), 10);
    assert!(Split::random(500, 8, 0.0, 7).held_out().iter().all(|bits| bits.count_ones() == 2));
}
