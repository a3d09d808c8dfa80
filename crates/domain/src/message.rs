//! The messages that are kept whole.

use crate::text::words;

words! {
    /// Who wrote a message, which says how far it is believed.
    pub enum Voice {
        /// The lab's bot, by its login or its sender name.
        Bot = "bot",
        /// The operator supplied it, in a file or a mailbox.
        Operator = "operator",
        Anyone = "anyone",
    }
}

words! {
    /// What a kept message is to botwatch.
    pub enum Role {
        /// The bot's or Buildbot's word on a build.
        Notification = "notification",
        /// A person's message that shows a crash.
        Report = "report",
        /// It looks like a notification, and was not understood.
        Unrecognised = "unrecognised",
        /// It shows a failure, but is neither a notification nor a report.
        Other = "other",
        /// It may be direct mail from a followed mailbox. It is kept, and never shown or read.
        Private = "private",
    }
}
