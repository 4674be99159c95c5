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

#[test]
fn a_split_by_content_holds_a_rows_first_copy_out_of_the_members_that_its_hash_names() {
    let hashes = Vec::from_iter((0..400).map(|row| row % 200));
    let held_out = Split::by_content(hashes.iter().copied(), 8, 5).held_out();
    let named = Vec::from_iter(hashes.iter().map(|&hash| Split::held_out_by_content(hash, 8, 5)));
    assert!(held_out[..200] == named[..200] && named.iter().all(|members| members.count_ones() == 2));
    // Two of eight members can be chosen in 28 ways.
    assert!((200..400).filter(|&row| held_out[row] == named[row]).count() < 20);
}
