use std::path::PathBuf;

use anyhow::{Context, Result};
use kelson_server::{Authenticator, Authorities, TokenFile};

use super::{Switch, read_flag_file};
use crate::credentials::Credentials;

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
pub(crate) struct AccessOptions {
    /// Also believe the client certificates that these PEM authorities have signed
    #[arg(long, value_name = "FILE")]
    client_ca_file: Option<PathBuf>,

    /// A CSV file of bearer tokens, with lines of the form token,name,uid,"group,group"
    #[arg(long, value_name = "FILE")]
    token_auth_file: Option<PathBuf>,

    /// Treat a request with no credentials as the user system:anonymous, instead of refusing it
    #[arg(long, switch = true)]
    anonymous_auth: bool,
}

impl AccessOptions {
    pub(crate) fn authenticator(&self, credentials: &Credentials) -> Result<Authenticator> {
        let mut authorities = credentials.authority.certificate.clone();
        if let Some(file) = &self.client_ca_file {
            let pem = read_flag_file("--client-ca-file", file)?;
            Authorities::from_pem(&pem).with_context(|| format!("--client-ca-file {}", file.display()))?;
            authorities += &pem;
        }
        let tokens = match &self.token_auth_file {
            Some(file) => TokenFile::parse(&read_flag_file("--token-auth-file", file)?)
                .with_context(|| format!("--token-auth-file {}", file.display()))?,
            None => TokenFile::default(),
        };
        let client_authorities = Authorities::from_pem(&authorities)?;
        Ok(Authenticator { client_authorities, tokens, allow_anonymous: self.anonymous_auth })
    }
}
