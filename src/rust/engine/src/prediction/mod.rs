//! What is asked of a finished fit: predictors at new rows, responses, and joint draws.

mod combinations;
mod draws;
mod extension;
mod field;
mod outcome;
mod predictive;
mod prior;
mod response;
mod rows;

pub use combinations::{covariance, predict};
pub use draws::draw;
pub use outcome::normal_rule;
pub use predictive::predictive;
pub use response::response;
pub use rows::match_rows;
