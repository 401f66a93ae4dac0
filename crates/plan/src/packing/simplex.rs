//! The revised simplex method, for a caller that finds the entering columns itself.
//!
//! Column generation needs the duals after every pivot, and columns that are added on the way.

const TINY: f64 = 1e-9;

/// Minimises the cost of columns that add up to a right-hand side.
pub(super) struct Simplex<T> {
    /// The inverse of the basis, by rows.
    inverse: Vec<Vec<f64>>,
    amounts: Vec<f64>,
    labels: Vec<T>,
    duals: Vec<f64>,
}

impl<T> Simplex<T> {
    /// Each row starts with a column that has only that row: its label, entry and cost.
    pub fn new(wanted: &[f64], columns: impl Iterator<Item = (T, f64, f64)>) -> Self {
        let mut it = Self { inverse: vec![], amounts: vec![], labels: vec![], duals: vec![] };
        for (row, (label, entry, cost)) in columns.enumerate() {
            it.inverse.push(vec![0.0; wanted.len()]);
            it.inverse[row][row] = 1.0 / entry;
            // Uneven by a hair, so that ties cannot make it cycle.
            it.amounts.push(wanted[row] / entry + 1e-7 * (1.0 + row as f64 / wanted.len() as f64));
            it.labels.push(label);
            it.duals.push(cost / entry);
        }
        it
    }

    /// What one more of each row would cost.
    pub fn duals(&self) -> &[f64] {
        &self.duals
    }

    /// The columns in use, and how much of each.
    pub fn solution(&self) -> impl Iterator<Item = (&T, f64)> {
        self.labels.iter().zip(self.amounts.iter().copied())
    }

    /// Brings in the column, given by its entries that are not zero, if that lowers the cost.
    pub fn enter(&mut self, label: T, entries: &[(usize, f64)], cost: f64) -> bool {
        let times = |row: &[f64]| entries.iter().map(|&(at, entry)| row[at] * entry).sum::<f64>();
        let reduced_cost = cost - times(&self.duals);
        if reduced_cost >= -TINY * (1.0 + cost.abs()) {
            return false;
        }
        let direction: Vec<f64> = self.inverse.iter().map(|row| times(row)).collect();
        let reach = |row: usize| self.amounts[row] / direction[row];
        let limiting = (0..direction.len()).filter(|&row| direction[row] > 1e-7);
        let Some(leaving) = limiting.min_by(|&a, &b| reach(a).total_cmp(&reach(b))) else {
            return false;
        };
        let step = reach(leaving);
        let pivot: Vec<f64> =
            self.inverse[leaving].iter().map(|it| it / direction[leaving]).collect();
        let add = |row: &mut [f64], factor: f64| {
            row.iter_mut().zip(&pivot).for_each(|(entry, pivot)| *entry += factor * pivot);
        };
        for (row, &share) in direction.iter().enumerate().filter(|(_, it)| it.abs() > TINY * TINY) {
            add(&mut self.inverse[row], -share);
            self.amounts[row] = (self.amounts[row] - share * step).max(0.0);
        }
        add(&mut self.duals, reduced_cost);
        (self.inverse[leaving], self.amounts[leaving], self.labels[leaving]) = (pivot, step, label);
        true
    }
}

/// The price of each resource at which no column is worth more than it takes, when `room` is filled
/// with fractions of columns for the most worth. A column is its demand and its worth.
pub(super) fn resource_prices(room: &[f64], columns: &[(Vec<(usize, f64)>, f64)]) -> Vec<f64> {
    let mut simplex = Simplex::new(room, room.iter().map(|_| ((), 1.0, 0.0)));
    for _ in 0..20 * room.len() {
        let gain = |(demand, worth): &&(Vec<(usize, f64)>, f64)| {
            worth + demand.iter().map(|&(at, amount)| simplex.duals()[at] * amount).sum::<f64>()
        };
        let best = columns.iter().max_by(|a, b| gain(a).total_cmp(&gain(b)));
        if !best.is_some_and(|(demand, worth)| simplex.enter((), demand, -worth))
            && !(0..room.len()).any(|row| simplex.enter((), &[(row, 1.0)], 0.0))
        {
            break;
        }
    }
    simplex.duals().iter().map(|dual| (-dual).max(0.0)).collect()
}
