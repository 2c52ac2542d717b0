//! The observations, gathered by site, and each site's log-likelihood.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Range;
use std::sync::OnceLock;

use super::Design;
use crate::likelihood::{self, Density, Likelihood};
use crate::parallel::{long, map_chunks, CHUNK};
use crate::sparse::Lists;
use crate::vector::add_scaled;
use crate::{Error, Result, Value};

/// Some sites' numbers.
pub trait Sites: ExactSizeIterator<Item = usize> + Clone {}

impl<T: ExactSizeIterator<Item = usize> + Clone> Sites for T {}

/// One response. Its *entries* are sorted by site, and equal observations at a site are one entry. The
/// likelihood's rows are the entries.
pub struct Block {
    pub likelihood: Box<dyn Likelihood>,
    pub hypers: Vec<u32>,
    /// Where each site's entries start.
    starts: Vec<u32>,
    pub weights: Vec<f64>,
    /// Empty where there are no offsets.
    pub offsets: Vec<f64>,
    /// The entry of each observation.
    pub entries: Vec<u32>,
    /// Whether each site has one entry, and whether any entry has a weight other than one.
    is_one_each: bool,
    is_weighted: bool,
    /// The normaliser of a family without hyperparameters.
    constant: OnceLock<f64>,
}

impl Block {
    fn read(block: &Value, observed: &[u32], design: &Design, hypers: usize) -> Result<Self> {
        let len = observed.len();
        let columns =
            block.items("response")?.into_iter().map(|column| column.as_numbers().filter(|y| y.len() == len));
        let response: Option<Vec<Cow<[f64]>>> = columns.collect();
        let response = response.ok_or_else(|| Error::Malformed("a response column does not fit".into()))?;
        let optional = |name| block.numbers_of_len(name, if block.has(name) { len } else { 0 });
        let (offsets, weights) = (optional("offset")?, optional("weights")?);

        let sites = long::tabulate(len, |row| design.distinct[observed[row] as usize]);
        let Lists { starts: ends, items: mut order } =
            Lists::by_key(design.sites, sites.iter().copied().zip(0u32..));
        let compare = |&a: &u32, &b: &u32| {
            let columns = response.iter().chain((!offsets.is_empty()).then_some(&offsets));
            let mut orders = columns.map(|column| column[a as usize].total_cmp(&column[b as usize]));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        // An observation that stands for each entry.
        let (mut firsts, mut sums) = (Vec::with_capacity(len), Vec::with_capacity(len));
        let (mut starts, mut entries) = (Vec::with_capacity(design.sites + 1), vec![0; len]);
        starts.push(0);
        for ends in ends.windows(2) {
            let rows = &mut order[ends[0]..ends[1]];
            rows.sort_unstable_by(compare);
            for equal in rows.chunk_by(|a, b| compare(a, b).is_eq()) {
                equal.iter().for_each(|&row| entries[row as usize] = firsts.len() as u32);
                firsts.push(equal[0]);
                sums.push(equal.iter().map(|&row| weights.get(row as usize).unwrap_or(&1.0)).sum());
            }
            starts.push(firsts.len() as u32);
        }

        let by_entry =
            |column: &[f64]| long::tabulate(firsts.len().min(column.len()), |k| column[firsts[k] as usize]);
        let response: Vec<Cow<[f64]>> = response.iter().map(|column| by_entry(column).into()).collect();
        let read = Self {
            likelihood: likelihood::read(block.get("family"), &response)?,
            hypers: block.indices("hypers", hypers)?,
            offsets: by_entry(&offsets),
            is_one_each: starts.iter().zip(0..).all(|(&start, site)| start == site),
            is_weighted: sums.iter().any(|&weight| weight != 1.0),
            constant: OnceLock::new(),
            weights: sums,
            starts,
            entries,
        };
        if read.hypers.len() != read.likelihood.parameters() {
            return Err(Error::Malformed("a family has the wrong number of hyperparameters".into()));
        }
        Ok(read)
    }

    #[inline]
    pub fn entries_of(&self, site: usize) -> Range<usize> {
        self.starts[site] as usize..self.starts[site + 1] as usize
    }

    pub fn offset(&self, entry: usize) -> f64 {
        self.offsets.get(entry).copied().unwrap_or(0.0)
    }

    /// Adds the weighted results of `evaluate` to `out`, which like `eta` has m values for each site.
    fn add<const N: usize>(
        &self,
        sites: impl Sites,
        eta: &[f64],
        out: &mut [[f64; N]],
        evaluate: impl Fn(&[u32], &[f64], &mut [[f64; N]]) -> Result<()>,
        is_alone: bool,
    ) -> Result<()> {
        let m = eta.len() / sites.len().max(1);
        if is_alone && self.is_one_each && m > 0 {
            let entries: Vec<u32> = sites.map(|site| site as u32).collect();
            let mut predictors = Cow::from(eta);
            if !self.offsets.is_empty() {
                for (eta, &entry) in predictors.to_mut().chunks_exact_mut(m).zip(&entries) {
                    eta.iter_mut().for_each(|eta| *eta += self.offsets[entry as usize]);
                }
            }
            evaluate(&entries, &predictors, out)?;
            for (out, &entry) in out.chunks_exact_mut(m).zip(&entries).take_while(|_| self.is_weighted) {
                out.as_flattened_mut().iter_mut().for_each(|value| *value *= self.weights[entry as usize]);
            }
            return Ok(());
        }
        let mut entries = Vec::with_capacity(sites.len());
        for (place, site) in sites.enumerate() {
            entries.extend(self.entries_of(site).map(|entry| (place * m, entry)));
        }
        // A site may have very many entries, so they are taken in bounded runs.
        for run in entries.chunks(CHUNK) {
            let rows: Vec<u32> = run.iter().map(|&(_, entry)| entry as u32).collect();
            let mut predictors = Vec::with_capacity(run.len() * m);
            if m == 1 {
                predictors.extend(run.iter().map(|&(place, entry)| eta[place] + self.offset(entry)));
            } else {
                for &(place, entry) in run {
                    let offset = self.offset(entry);
                    predictors.extend(eta[place..][..m].iter().map(|eta| eta + offset));
                }
            }
            let mut results = vec![[0.0; N]; predictors.len()];
            evaluate(&rows, &predictors, &mut results)?;
            for (&(place, entry), results) in run.iter().zip(results.chunks_exact(m)) {
                for (sums, result) in out[place..].iter_mut().zip(results) {
                    add_scaled(sums, self.weights[entry], result);
                }
            }
        }
        Ok(())
    }

    /// The weighted sum of a quantity that is free of the predictor.
    fn total(&self, evaluate: impl Fn(&[u32], &mut [f64]) -> Result<()> + Sync) -> Result<f64> {
        let sums = map_chunks(self.weights.len(), CHUNK, |entries| {
            let mut values = vec![0.0; entries.len()];
            evaluate(&entries.clone().map(|entry| entry as u32).collect::<Vec<_>>(), &mut values)?;
            Ok(crate::vector::dot(&values, &self.weights[entries]))
        });
        Ok(sums?.iter().sum())
    }
}

pub struct Observations {
    pub blocks: Vec<Block>,
}

impl Observations {
    pub fn read(blocks: &[&Value], observed: &[Vec<u32>], design: &Design, hypers: usize) -> Result<Self> {
        let blocks =
            blocks.iter().zip(observed).map(|(block, rows)| Block::read(block, rows, design, hypers));
        Ok(Self { blocks: blocks.collect::<Result<_>>()? })
    }

    pub fn entries(&self) -> usize {
        self.blocks.iter().map(|block| block.weights.len()).sum()
    }

    pub fn is_quadratic(&self) -> bool {
        self.blocks.iter().all(|block| block.likelihood.is_quadratic())
    }

    pub fn is_log_concave(&self) -> bool {
        self.blocks.iter().all(|block| block.likelihood.is_log_concave())
    }

    /// A predictor for each site that is near its observations.
    pub fn starts(&self, sites: usize) -> Vec<f64> {
        let start = |site| {
            let (mut sum, mut weight) = (0.0, 0.0);
            for block in &self.blocks {
                for entry in block.entries_of(site) {
                    sum += block.weights[entry] * (block.likelihood.start(entry) - block.offset(entry));
                    weight += block.weights[entry];
                }
            }
            sum / weight.max(f64::MIN_POSITIVE)
        };
        long::tabulate_in(sites, CHUNK, start)
    }

    pub fn at(&self, hypers: &[f64]) -> Result<SiteLikelihood<'_>> {
        let bind = |block| {
            let block: &Block = block;
            let parameters: Vec<f64> = block.hypers.iter().map(|&k| hypers[k as usize]).collect();
            Ok((block, block.likelihood.at(&parameters)?))
        };
        Ok(SiteLikelihood { blocks: self.blocks.iter().map(bind).collect::<Result<_>>()? })
    }
}

/// The sites' log-likelihoods at given hyperparameters. In each method `eta` has the same number of
/// values for each of `sites`, and the result has one element for each value.
pub struct SiteLikelihood<'a> {
    pub blocks: Vec<(&'a Block, Box<dyn Density + 'a>)>,
}

impl SiteLikelihood<'_> {
    /// The log-likelihood without the part that is free of the predictor.
    pub fn kernel(&self, sites: impl Sites, eta: &[f64]) -> Result<Vec<f64>> {
        let mut out = vec![[0.0]; eta.len()];
        for (block, density) in &self.blocks {
            let kernel = |rows: &[u32], eta: &[f64], out: &mut [[f64; 1]]| {
                density.kernel(rows, eta, out.as_flattened_mut())
            };
            block.add(sites.clone(), eta, &mut out, kernel, self.blocks.len() == 1)?;
        }
        Ok(out.into_flattened())
    }

    /// The kernel and its first three derivatives, into `out`, which holds zeros.
    pub fn derivatives(&self, sites: impl Sites, eta: &[f64], out: &mut [[f64; 4]]) -> Result<()> {
        self.blocks.iter().try_for_each(|(block, density)| {
            let derivatives =
                |rows: &[u32], eta: &[f64], out: &mut [[f64; 4]]| density.derivatives(rows, eta, out);
            block.add(sites.clone(), eta, out, derivatives, self.blocks.len() == 1)
        })
    }

    /// How the kernel and its first two derivatives change with a hyperparameter.
    pub fn sensitivity(&self, hyper: usize, sites: impl Sites, eta: &[f64]) -> Result<Vec<[f64; 3]>> {
        let mut out = vec![[0.0; 3]; eta.len()];
        for (block, density, parameter) in self.users(hyper) {
            let sensitivity = |rows: &[u32], eta: &[f64], out: &mut [[f64; 3]]| {
                density.sensitivity(parameter, rows, eta, out)
            };
            block.add(sites.clone(), eta, &mut out, sensitivity, self.blocks.len() == 1)?;
        }
        Ok(out)
    }

    pub fn normaliser(&self) -> Result<f64> {
        let of_block = |(block, density): &(&Block, Box<dyn Density + '_>)| {
            if let Some(&known) = block.constant.get() {
                return Ok(known);
            }
            let total = block.total(|rows, out| density.normaliser(rows, out))?;
            Ok(if block.hypers.is_empty() { *block.constant.get_or_init(|| total) } else { total })
        };
        self.blocks.iter().map(of_block).sum()
    }

    pub fn normaliser_slope(&self, hyper: usize) -> Result<f64> {
        let users = self.users(hyper);
        users.map(|(block, density, k)| block.total(|rows, out| density.normaliser_slope(k, rows, out))).sum()
    }

    /// The blocks that have a hyperparameter, with its number among their parameters.
    pub fn users(&self, hyper: usize) -> impl Iterator<Item = (&Block, &dyn Density, usize)> {
        self.blocks.iter().filter_map(move |(block, density)| {
            Some((
                *block,
                &**density as &dyn Density,
                block.hypers.iter().position(|&k| k as usize == hyper)?,
            ))
        })
    }

    /// The least distance in the predictor over which the curvature at any of `sites` changes.
    pub fn curvature_scale(&self, sites: impl Sites) -> f64 {
        let curved = self.blocks.iter().filter(|(block, _)| !block.likelihood.is_quadratic());
        let present =
            curved.filter(|(block, _)| sites.clone().any(|site| !block.entries_of(site).is_empty()));
        present.map(|(_, density)| density.curvature_scale()).fold(f64::INFINITY, f64::min)
    }
}
