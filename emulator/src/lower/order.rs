//! Ranks basic blocks, so that lanes which have parted meet again as early as they can.
//!
//! A warp runs its lowest-ranked block first. A block ranks after all that lead to it, except by a
//! loop's back edge, and a loop's exits rank after its whole body. The order of the text has neither
//! property, since the compiler moves cold code to the end.

pub fn ranks(successors: &[Vec<usize>]) -> Vec<u32> {
    let count = successors.len();
    let mut predecessors = vec![Vec::new(); count];
    for (block, targets) in successors.iter().enumerate() {
        targets.iter().for_each(|&target| predecessors[target].push(block));
    }
    let (mut ranks, mut next_rank) = (vec![0; count], 0);
    let mut unvisited = vec![false; count];
    // Each entry is a loop or a lone block, with its header first. The last is ranked next.
    let mut pending = vec![(0..count).collect::<Vec<_>>()];
    while let Some(blocks) = pending.pop() {
        let (header, body) = (blocks[0], &blocks[1..]);
        ranks[header] = next_rank;
        next_rank += 1;
        // Kosaraju's algorithm finds the inner loops, in topological order.
        body.iter().for_each(|&it| unvisited[it] = true);
        let finished = postorder(header, successors, &mut unvisited);
        body.iter().for_each(|&it| unvisited[it] = false);
        finished.iter().for_each(|&it| unvisited[it] = it != header);
        let mut parts = Vec::new();
        for &block in finished.iter().rev() {
            if unvisited[block] {
                let mut part = postorder(block, &predecessors, &mut unvisited);
                part.reverse();
                parts.push(part);
            }
        }
        pending.extend(parts.into_iter().rev());
    }
    ranks
}

fn postorder(start: usize, edges: &[Vec<usize>], unvisited: &mut [bool]) -> Vec<usize> {
    let (mut finished, mut path) = (Vec::new(), vec![(start, edges[start].iter())]);
    unvisited[start] = false;
    while let Some((block, targets)) = path.last_mut() {
        if let Some(&target) = targets.find(|&&it| unvisited[it]) {
            unvisited[target] = false;
            path.push((target, edges[target].iter()));
        } else {
            finished.push(*block);
            path.pop();
        }
    }
    finished
}
